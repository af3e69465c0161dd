// Package demo runs the lab without Docker: blue, green, the server and a real Envoy, all on loopback.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/client"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/release"
	"example.com/controlplane/internal/server"
	lab "example.com/controlplane/labs/02-xds"
)

// The lab's ports.
const (
	bluePort    = 8081
	greenPort   = 8082
	xdsPort     = 18000
	trafficPort = 18080
	apiPort     = 19000
	adminPort   = 19901
)

// Options configures a demo.
type Options struct {
	Envoy   string // A path, or a name on PATH.
	Offset  int    // Is added to every port.
	Version string
	Out     io.Writer
	Log     *slog.Logger
}

func (o Options) address(port int) string { return fmt.Sprintf("127.0.0.1:%d", port+o.Offset) }

// Run runs the demo until ctx ends, and leaves nothing behind.
func Run(ctx context.Context, o Options) error {
	envoy, err := findEnvoy(o.Envoy)
	if err != nil {
		return err
	}
	// Envoy would share a port with another Envoy, and say nothing.
	for _, port := range []int{bluePort, greenPort, xdsPort, trafficPort, apiPort, adminPort} {
		listener, err := server.Listen("tcp", o.address(port), "--port-offset")
		if err != nil {
			return err
		}
		_ = listener.Close()
	}
	data, err := os.MkdirTemp("", "controlplane-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return Backend(running, "blue", "", o.address(bluePort)) })
	group.Go(func() error { return Backend(running, "green", "", o.address(greenPort)) })
	group.Go(func() error { return server.Run(running, o.serverOptions(data)) })
	group.Go(func() error { return o.runEnvoy(running, envoy) })
	group.Go(func() error { return o.announce(running) })

	err = group.Wait()
	if ctx.Err() != nil {
		return nil // The user has stopped the demo.
	}
	return err
}

func (o Options) serverOptions(dataDir string) server.Options {
	return server.Options{
		Config:           &api.File{Name: "controlplane.yaml", Data: o.config()},
		Data:             dataDir,
		Retention:        control.DefaultRetention,
		EmptyGracePeriod: discovery.DefaultEmptyGracePeriod,
		HTTP:             o.address(apiPort),
		XDS:              o.address(xdsPort),
		Version:          o.Version,
		Log:              o.Log,
	}
}

// config returns the lab's config, on loopback and with the offset added to each port.
func (o Options) config() []byte {
	config := regexp.MustCompile(`:\d+`).ReplaceAllStringFunc(lab.Config, func(port string) string {
		number, _ := strconv.Atoi(port[1:])
		return fmt.Sprintf(":%d", number+o.Offset)
	})
	return []byte(strings.ReplaceAll(config, "0.0.0.0", "127.0.0.1"))
}

// announce says what to try, once a real request has proven the first release.
func (o Options) announce(ctx context.Context) error {
	c, err := client.New(o.address(apiPort), "", nil)
	if err != nil {
		return err
	}
	if err := awaitFirstRelease(ctx, c); err != nil {
		return err
	}

	_, err = fmt.Fprintf(o.Out, `
The demo is up, and blue is live. In another terminal:

  curl %[1]s/
  curl -X POST '%[2]s/switch?backend=green&wait=verified'
  curl %[1]s/

The dashboard is at http://%[2]s/ui/, and Envoy's admin at http://%[3]s.
Ctrl-C stops everything.

`, o.address(trafficPort), o.address(apiPort), o.address(adminPort))
	return err
}

func awaitFirstRelease(ctx context.Context, c *client.Client) error {
	for {
		_, err := c.Release(ctx, "v1", api.GetRelease{Waiting: api.Waiting{Wait: release.Verified}})
		if err == nil {
			return nil
		}

		_, stillStarting := errors.AsType[*client.ConnectionError](err)
		if !stillStarting || ctx.Err() != nil {
			return fmt.Errorf("the demo did not come up: %s", err.Error())
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Backend answers every request with its name, until ctx ends. It reports a revision, if it has one, in X-Revision.
func Backend(ctx context.Context, name, revision, address string) error {
	backend := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		if revision != "" {
			w.Header().Set("X-Revision", revision)
		}
		fmt.Fprintln(w, name)
	})}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() { _ = backend.Serve(listener) }() // It ends only with the listener.
	<-ctx.Done()
	return backend.Shutdown(context.WithoutCancel(ctx))
}
