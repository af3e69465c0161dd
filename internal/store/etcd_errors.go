package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// unavailable wraps the error of a call in [ErrUnavailable].
func (e *Etcd) unavailable(err error) error {
	return fmt.Errorf("%w at %s: %w", ErrUnavailable, e.urls, err)
}

// explainDialError names the cause of a failed first call, and the flags that can mend it.
func (e *Etcd) explainDialError(err error, options EtcdOptions) error {
	denied := errors.Is(err, rpctypes.ErrPermissionDenied)
	deniedWithoutUser := denied && options.User == ""

	switch {
	case errors.Is(err, rpctypes.ErrAuthFailed):
		return fmt.Errorf("etcd at %s refuses the password of %q; check --etcd-user and --etcd-password", e.urls, options.User)
	case errors.Is(err, rpctypes.ErrUserEmpty), deniedWithoutUser:
		return fmt.Errorf("etcd at %s asks for a user that may read %s; "+
			"set --etcd-user and --etcd-password, or check --etcd-cert", e.urls, e.prefix)
	case denied:
		return fmt.Errorf("etcd at %s does not let this user read %s; "+
			"grant it readwrite on that prefix, or check --etcd-prefix", e.urls, e.prefix)
	}
	return fmt.Errorf("cannot use etcd at %s: %w; "+
		"check --etcd, that etcd has a quorum, and for https --etcd-ca, --etcd-cert and --etcd-key", e.urls, causeOfTimeout(options, err))
}

// causeOfTimeout finds the fault behind a timeout, and returns any other error as it is. etcd's
// client waits for a connection, so it reports a wrong address or certificate as a timeout.
// A plain gRPC call does not wait, and gets the real error.
func causeOfTimeout(options EtcdOptions, original error) error {
	member, err := url.Parse(options.URLs[0])
	if err != nil || !errors.Is(original, context.DeadlineExceeded) {
		return original
	}

	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	conn, err := grpc.NewClient(member.Host, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	if _, err := etcdserverpb.NewMaintenanceClient(conn).Status(ctx, &etcdserverpb.StatusRequest{}); err != nil {
		return errors.New(status.Convert(err).Message())
	}
	return original
}
