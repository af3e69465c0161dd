// Package bounded limits the size of HTTP replies, for clients whose bodies are read by a library.
package bounded

import "net/http"

// Transport returns replies whose body fails with an [*http.MaxBytesError] when it is read past the limit.
type Transport struct {
	Base  http.RoundTripper
	Limit int64 // In bytes.
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Base.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, t.Limit)
	}
	return response, err
}
