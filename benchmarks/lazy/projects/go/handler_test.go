package warehouse

import (
	"net/http/httptest"
	"testing"
)

func get(target, authorization string) *httptest.ResponseRecorder {
	request := httptest.NewRequest("GET", target, nil)
	request.Header.Set("Authorization", authorization)
	reply := httptest.NewRecorder()
	Handler(Stock{"bolt": 5}, "sesame")(reply, request)
	return reply
}

func TestCount(t *testing.T) {
	if reply := get("/?sku=bolt", "Bearer sesame"); reply.Code != 200 || reply.Body.String() != "5" {
		t.Fatalf("got %d %q", reply.Code, reply.Body)
	}
}
