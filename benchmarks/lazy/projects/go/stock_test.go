package warehouse

import "testing"

func TestReserve(t *testing.T) {
	stock := Stock{"bolt": 5}
	if err := stock.Reserve("bolt", 2); err != nil || stock["bolt"] != 3 {
		t.Fatalf("got %v, %v", stock, err)
	}
}

func TestReserveTooMany(t *testing.T) {
	if err := (Stock{"bolt": 5}).Reserve("bolt", 6); err != ErrShort {
		t.Fatalf("got %v", err)
	}
}

func TestLoad(t *testing.T) {
	stock, err := Load("bolt,5\nnut,12\n")
	if err != nil || stock["bolt"] != 5 || stock["nut"] != 12 {
		t.Fatalf("got %v, %v", stock, err)
	}
}
