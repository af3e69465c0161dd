package replica

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"example.com/controlplane/internal/api"
)

// answer forwards a call to the leader, with the caller's own token.
func (f *follower) answer(w http.ResponseWriter, call *http.Request) error {
	if f.ctx.Err() != nil {
		return errNotTaken
	}

	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(call.Context(), trace))
	defer cancel()
	// A leader that is stopping still answers the calls that it has taken, so the call outlives the link for a moment.
	stopWatching := context.AfterFunc(f.ctx, func() { time.AfterFunc(callGracePeriod, cancel) })
	defer stopWatching()

	hasBody := call.ContentLength != 0
	call = call.WithContext(ctx)
	call.Body = io.NopCloser(call.Body) // The body stays open, because the call may go to the next leader.
	err := f.forward(w, call)
	if err == nil {
		return nil
	}

	// A body that may have been read cannot be sent again.
	refused := errors.Is(err, errNotTaken)
	safeToRepeat := !hasBody && (refused || call.Method == http.MethodGet)
	if !connected.Load() || safeToRepeat {
		return errNotTaken
	}
	if refused {
		return api.Unavailable.Errorf("the leader is changing, and nothing was done; try again")
	}
	return api.OutcomeUnknown.Errorf("the leader, %s, did not answer: %v. The change may have taken effect; "+
		"repeat the call with the same Idempotency-Key, or see the history", f.leader.Name, err)
}

// forward sends a call to the leader, and copies the answer to w. It returns errNotTaken if the leader takes no more calls.
func (f *follower) forward(w http.ResponseWriter, call *http.Request) (err error) {
	proxy := &httputil.ReverseProxy{
		Transport: f.transport,
		ErrorLog:  slog.NewLogLogger(f.replica.Log.Handler(), slog.LevelDebug),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: f.leader.Address, Path: apiPath})
			r.Out.Host = r.In.Host
			r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy would drop a parameter that it cannot parse.
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusMisdirectedRequest {
				return errNotTaken
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	proxy.ServeHTTP(w, call)
	return err
}
