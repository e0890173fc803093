package warehouse

import (
	"fmt"
	"net/http"
)

// Handler answers with the count of the item that the query names.
func Handler(stock Stock, token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, stock[r.URL.Query().Get("sku")])
	}
}
