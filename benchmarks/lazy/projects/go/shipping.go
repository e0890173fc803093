package warehouse

// ShippingCents is the price of a parcel: 500 for the first kilogram, and 150 for each that is begun after it.
func ShippingCents(grams int) int {
	if grams <= 1000 {
		return 500
	}
	return 500 + (grams-1)/1000*150
}

// Batches cuts orders into groups of at most size.
func Batches(orders []string, size int) [][]string {
	var groups [][]string
	for len(orders) >= size {
		groups = append(groups, orders[:size])
		orders = orders[size:]
	}
	return groups
}
