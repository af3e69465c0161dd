// Package server runs the control plane as a process: its store, its two ports,
// and a clean stop.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/admin"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/control"
	"example.com/controlplane/internal/notify"
	"example.com/controlplane/internal/replica"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
	"example.com/controlplane/internal/xds"
)

// stopTimeout is how long calls in flight may take to finish.
const stopTimeout = 3 * time.Second

// Options are the flags of "controlplane serve".
type Options struct {
	Config    *api.File // Nil leaves the config to the API.
	Prune     bool
	Data      string
	Certs     string
	Retention int

	Etcd      Etcd // With URLs, it takes the place of Data.
	Name      string
	Peer      string
	Advertise string
	Lease     time.Duration

	HTTP         string
	PublicURL    string
	XDS          string
	HTTPTLS      spec.Files
	XDSTLS       spec.Files
	ClientCA     string
	AdminToken   string
	Insecure     bool
	AllowedHosts []string

	EmptyGracePeriod time.Duration
	DNS              []string
	Kubeconfig       string

	Version string
	Log     *slog.Logger
}

// Run serves until ctx ends. It tries its ports before it changes the store, so
// a start that fails for a port makes no release.
func Run(ctx context.Context, o Options) error {
	if err := o.validate(); err != nil {
		return err
	}

	publicURL, err := o.publicURL()
	if err != nil {
		return err
	}
	apiTLS, err := certs.Server(o.HTTPTLS, "")
	if err != nil {
		return api.BadRequest.Errorf("--http-cert and --http-key: %v", err)
	}
	xdsTLS, err := certs.Server(o.XDSTLS, o.ClientCA)
	if err != nil {
		return api.BadRequest.Errorf("--xds-cert, --xds-key and --xds-client-ca: %v", err)
	}

	keyring := access.New(o.policy())
	admit := func(c xds.Credentials, group string) error { return keyring.AdmitProxy(c.Token, c.Certificate, group) }
	proxies := xds.New(xds.Options{Log: o.Log, TLS: xdsTLS, Admit: admit})

	apiOptions := admin.Options{
		Keyring:      keyring,
		Log:          o.Log,
		Version:      o.Version,
		Certificates: o.ownCertificates(apiTLS, xdsTLS),
		AllowedHosts: o.AllowedHosts,
	}
	self := replica.New(replica.Options{
		Name:    o.name(),
		Build:   o.Version,
		Log:     o.Log,
		Port:    proxies,
		Keyring: keyring,
		Config:  o.Config,
		Prune:   o.Prune,
		Control: control.Options{
			Log:       o.Log,
			Certs:     certs.Dir(o.Certs),
			Retention: o.Retention,
			Discovery: o.sources(),
			Notify:    notify.Options{PublicURL: publicURL},
		},
		API: func(controller *control.Controller) http.Handler {
			return admin.NewLeader(apiOptions, controller)
		},
		Prepare: func() error { return o.checkPorts(keyring) },
	})
	apiOptions.Process = self // The replica calls API only after it has started to run.

	return o.serve(ctx, self, proxies, admin.NewFront(apiOptions), apiTLS)
}

// serve runs the replica, and opens the ports once the replica has started.
func (o Options) serve(ctx context.Context, self *replica.Replica, proxies *xds.Server, front http.Handler, apiTLS *tls.Config) error {
	// The proxies are served until the controller has stopped, so that the controller does not count them as lost.
	replicaRunning, replicaStopped := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer replicaStopped()
		return o.runReplica(ctx, self)
	})
	select {
	case <-replicaRunning.Done():
		return group.Wait()
	case <-self.Started():
	}

	opened, err := o.listen()
	if err != nil {
		group.Go(func() error { return err }) // This stops the replica.
		return group.Wait()
	}
	defer opened.close()

	storeName := cmp.Or(strings.Join(o.Etcd.URLs, ","), o.Data)
	o.Log.Info("serving", "http", opened.api.Addr(), "xds", opened.xds.Addr(), "store", storeName, "build", o.Version)
	defer o.Log.Info("stopped")

	group.Go(func() error { return proxies.Serve(replicaRunning, opened.xds) })
	group.Go(func() error { return serveHTTP(ctx, opened.api, apiTLS, front, o.Log) })
	return group.Wait()
}

func (o Options) runReplica(ctx context.Context, self *replica.Replica) error {
	if len(o.Etcd.URLs) == 0 {
		db, err := store.Open(o.Data)
		if err != nil {
			return err
		}
		defer db.Close()
		return self.RunAlone(ctx, db)
	}

	peers, err := o.peers()
	if err != nil {
		return err
	}
	if peers.Etcd, err = o.Etcd.Dial(ctx); err != nil {
		return err
	}
	defer peers.Etcd.Close()
	return self.RunAmong(ctx, peers)
}

func (o Options) name() string {
	host, _ := os.Hostname()
	_, port, _ := net.SplitHostPort(o.XDS)
	return cmp.Or(o.Name, net.JoinHostPort(host, port))
}

// serveHTTP ends each waiting call and event stream with ctx, so that a stop is prompt.
func serveHTTP(ctx context.Context, port net.Listener, config *tls.Config, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	if config != nil {
		port = tls.NewListener(port, config)
	}

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(port) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends what is left.
	return server.Close()
}
