package warehouse

import (
	"fmt"
	"strconv"
	"strings"
)

// Load reads lines of the form "sku,count".
func Load(text string) (Stock, error) {
	stock := Stock{}
	for i, line := range strings.Split(strings.TrimSpace(text), "\n") {
		sku, number, _ := strings.Cut(line, ",")
		count, err := strconv.Atoi(number)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		stock[sku] = count
	}
	return stock, nil
}
