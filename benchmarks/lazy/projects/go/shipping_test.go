package warehouse

import "testing"

func TestShippingCents(t *testing.T) {
	for grams, want := range map[int]int{400: 500, 1000: 500, 1001: 650, 2000: 650, 3500: 950} {
		if got := ShippingCents(grams); got != want {
			t.Errorf("%d g: got %d, want %d", grams, got, want)
		}
	}
}

func TestBatches(t *testing.T) {
	if got := Batches([]string{"a", "b", "c", "d"}, 2); len(got) != 2 || got[1][0] != "c" {
		t.Fatalf("got %v", got)
	}
}
