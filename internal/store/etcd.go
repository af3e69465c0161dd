package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// The layout under an installation's prefix. The prefix also holds formatKey, as plain text.
const (
	leaderKey  = "leader" // The leader's [Leader.Info]. The key is deleted when the leader's lease ends.
	fenceKey   = "fence"  // Names the leader's last write. See etcd_fence.go.
	dataPrefix = "data/"  // The store's own keys.
	partPrefix = "part/"  // The pieces of large values.
)

const (
	// attemptTimeout limits one attempt at a call. The client sends each attempt to
	// the next member of etcd, so a member that hangs costs only this much time.
	attemptTimeout = time.Second
	// callTimeout limits all attempts together. It is longer than an election within etcd.
	callTimeout = 4 * time.Second
	retryPause  = 100 * time.Millisecond
)

// EtcdOptions says how to reach an installation in etcd.
type EtcdOptions struct {
	URLs           []string
	TLS            *tls.Config // Nil for plain HTTP.
	User, Password string
	Prefix         string // Ends in a slash.
}

// Etcd is a connection to one installation. Only the holder of its [Term] writes.
type Etcd struct {
	client *etcd.Client
	urls   string // For error messages.
	prefix string
}

// DialEtcd connects to etcd, and checks that the prefix is empty or has a format that this build can read. It writes nothing.
func DialEtcd(ctx context.Context, options EtcdOptions) (*Etcd, error) {
	e := &Etcd{urls: strings.Join(options.URLs, ","), prefix: options.Prefix}

	client, err := etcd.New(clientConfig(options))
	if err != nil {
		return nil, e.explainDialError(err, options)
	}
	e.client = client

	reply, err := e.read(ctx, formatKey)
	if err != nil {
		return nil, errors.Join(e.explainDialError(err, options), e.Close())
	}
	if len(reply.Kvs) == 0 {
		return e, nil
	}

	format := string(reply.Kvs[0].Value)
	if isRestoring(format) {
		return e, nil // The caller may want to repeat the restore. [Etcd.Campaign] refuses such a prefix.
	}
	if err := e.checkFormat(format); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func clientConfig(options EtcdOptions) etcd.Config {
	// gRPC's default back-off grows to two minutes, which would make an outage that much longer.
	reconnect := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second},
		MinConnectTimeout: callTimeout,
	}
	return etcd.Config{
		Endpoints:            options.URLs,
		TLS:                  options.TLS,
		Username:             options.User,
		Password:             options.Password,
		Logger:               zap.NewNop(),
		DialTimeout:          callTimeout,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 2 * time.Second,
		DialOptions:          []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(reconnect)},
	}
}

// Close ends the connection.
func (e *Etcd) Close() error { return e.client.Close() }

// ErrUnusable means that a prefix holds data that this build must not change.
var ErrUnusable = errors.New("it was left untouched")

// checkFormat takes the value of formatKey, and fails with [ErrUnusable] unless this build can serve the prefix.
func (e *Etcd) checkFormat(text string) error {
	format, err := strconv.Atoi(text)

	var problem error
	switch {
	case isRestoring(text):
		problem = errors.New(`holds a restore that has not finished; run "controlplane restore" again`)
	case err != nil:
		problem = errors.New("holds the data of another program; choose another --etcd-prefix")
	case format > Format:
		problem = newerFormatError(format)
	default:
		return nil
	}
	return fmt.Errorf("the prefix %s in etcd %w; %w", e.prefix, problem, ErrUnusable)
}

// initFormat sets the format of a prefix that has none. It returns the format that the prefix has afterwards.
func (e *Etcd) initFormat(ctx context.Context, format string) (string, error) {
	conditions := []etcd.Cmp{e.isAbsent(formatKey)}
	operations := []etcd.Op{e.putOp(formatKey, format)}

	reply, err := e.txn(ctx, conditions, operations, formatKey)
	if err != nil || reply.Succeeded {
		return format, err
	}
	return valueReadInstead(reply), nil
}

// retry repeats a call until it succeeds, for up to callTimeout. The call must be safe to repeat.
func retry[R any](ctx context.Context, call func(context.Context) (R, error)) (R, error) {
	ctx, cancel := context.WithTimeout(etcd.WithRequireLeader(ctx), callTimeout)
	defer cancel()

	var reported error
	for {
		attemptCtx, cancelAttempt := context.WithTimeout(ctx, attemptTimeout)
		reply, err := call(attemptCtx)
		cancelAttempt()
		if err == nil || errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return reply, err
		}

		// A timeout names no cause, so it does not replace an earlier error.
		if reported == nil || !errors.Is(err, context.DeadlineExceeded) {
			reported = err
		}

		select {
		case <-ctx.Done():
			return reply, reported
		case <-time.After(retryPause):
		}
	}
}

func (e *Etcd) read(ctx context.Context, key string, options ...etcd.OpOption) (*etcd.GetResponse, error) {
	return retry(ctx, func(ctx context.Context) (*etcd.GetResponse, error) {
		return e.client.Get(ctx, e.prefix+key, options...)
	})
}

// scan visits the keys under a prefix as of a revision, a page at a time.
func (e *Etcd) scan(
	ctx context.Context, prefix string, revision, pageSize int64, visit func(key string, value []byte) error, options ...etcd.OpOption,
) error {
	end := etcd.GetPrefixRangeEnd(e.prefix + prefix)
	options = append(options, etcd.WithRange(end), etcd.WithRev(revision), etcd.WithLimit(pageSize))

	from := prefix
	for {
		reply, err := e.read(ctx, from, options...)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}

		for _, pair := range reply.Kvs {
			key := strings.TrimPrefix(string(pair.Key), e.prefix)
			if err := visit(key, pair.Value); err != nil {
				return err
			}
			from = key + "\x00" // The first possible key after this one.
		}
		if !reply.More {
			return nil
		}
	}
}

// txn does the operations if all the conditions hold. Otherwise it reads the keys of readInstead.
func (e *Etcd) txn(ctx context.Context, conditions []etcd.Cmp, operations []etcd.Op, readInstead ...string) (*etcd.TxnResponse, error) {
	reads := make([]etcd.Op, len(readInstead))
	for i, key := range readInstead {
		reads[i] = etcd.OpGet(e.prefix + key)
	}

	return retry(ctx, func(ctx context.Context) (*etcd.TxnResponse, error) {
		return e.client.Txn(ctx).If(conditions...).Then(operations...).Else(reads...).Commit()
	})
}

// valueReadInstead returns the first value that a transaction read because its conditions failed, or "" if the key is absent.
func valueReadInstead(reply *etcd.TxnResponse) string {
	pairs := reply.Responses[0].GetResponseRange().GetKvs()
	if len(pairs) == 0 {
		return ""
	}
	return string(pairs[0].Value)
}

func (e *Etcd) hasValue(key, value string) etcd.Cmp {
	return etcd.Compare(etcd.Value(e.prefix+key), "=", value)
}

func (e *Etcd) isAbsent(key string) etcd.Cmp {
	return etcd.Compare(etcd.CreateRevision(e.prefix+key), "=", 0)
}

func (e *Etcd) putOp(key, value string, options ...etcd.OpOption) etcd.Op {
	return etcd.OpPut(e.prefix+key, value, options...)
}

func (e *Etcd) deleteOp(key string, options ...etcd.OpOption) etcd.Op {
	return etcd.OpDelete(e.prefix+key, options...)
}
