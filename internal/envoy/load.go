package envoy

import (
	"context"
	"strings"
)

const loadStats = `^http\..*\.downstream_(rq_active|rq_total|cx_active|cx_tx_bytes_buffered)$` +
	`|^listener\..*\.(worker_\d+\.downstream_cx_active|downstream_pre_cx_active)$`

// load is what an Envoy's clients have open. The admin's clients do not count.
type load struct {
	requests    int64 // WebSockets and gRPC streams too.
	started     int64 // The requests since Envoy started.
	unsent      int64 // The bytes of replies that slow clients have not taken yet.
	connections int64
	http        int64 // Those connections whose requests Envoy counts. The rest are of a TCP listener, or in their handshake.
}

// open counts what a stop would cut off. A connection between two requests is not counted.
func (l load) open() int64 { return l.requests + min(l.unsent, 1) + max(l.connections-l.http, 0) }

func (a *admin) load(ctx context.Context) (load, error) {
	stats, err := a.stats(ctx, loadStats)
	if err != nil {
		return load{}, err
	}

	var l load
	for name, value := range stats {
		switch {
		case strings.HasPrefix(name, "http.admin.downstream_"), strings.HasPrefix(name, "listener.admin."):
		case strings.HasPrefix(name, "listener."):
			l.connections += value
		case strings.HasSuffix(name, "rq_active"):
			l.requests += value
		case strings.HasSuffix(name, "rq_total"):
			l.started += value
		case strings.HasSuffix(name, "cx_active"):
			l.http += value
		case strings.HasSuffix(name, "bytes_buffered"):
			l.unsent += value
		}
	}
	return l, nil
}
