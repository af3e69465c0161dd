package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

// page is just long enough to be compressed.
var page = strings.Repeat("A small reply. ", 20)

// backends are a blue and a green instance on loopback, which answer every request with the page.
type backends [2]*httptest.Server

func startBackends() backends {
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, page) // The client would report a failure.
	})
	return backends{httptest.NewServer(handler), httptest.NewServer(handler)}
}

func (b backends) address(side int) string { return b[side].Listener.Addr().String() }

func (b backends) close() {
	for _, instance := range b {
		instance.Close()
	}
}
