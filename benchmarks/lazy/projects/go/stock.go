// Package warehouse tracks stock and ships orders.
package warehouse

import "errors"

var (
	ErrUnknown = errors.New("unknown item")
	ErrShort   = errors.New("not enough stock")
)

// Stock is the number of each item on hand.
type Stock map[string]int

// Reserve takes count of an item out of the stock.
func (s Stock) Reserve(sku string, count int) error {
	have, ok := s[sku]
	if !ok {
		return ErrUnknown
	}
	if count > have {
		return ErrShort
	}
	s[sku] = have - count
	return nil
}
