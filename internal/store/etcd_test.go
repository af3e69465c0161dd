//go:build !noetcd

package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	etcd "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

const patience = time.Minute

// member is a real etcd.
type member struct{ url string }

func startEtcd(t *testing.T, flags ...string) member {
	path, err := exec.Command("../../scripts/tool", "etcd").Output()
	require.NoError(t, err)
	var urls [2]string
	for i := range urls {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		urls[i] = "http://" + listener.Addr().String()
		require.NoError(t, listener.Close())
	}
	cmd := exec.CommandContext(t.Context(), strings.TrimSpace(string(path)), append(flags,
		"--data-dir", t.TempDir(), "--listen-client-urls", urls[0], "--advertise-client-urls", urls[0], "--listen-peer-urls", urls[1])...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return member{urls[0]}
}

func (m member) dial(t *testing.T, prefix string) (e *Etcd) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		e, err = DialEtcd(t.Context(), EtcdOptions{URLs: []string{m.url}, Prefix: prefix})
		require.NoError(c, err)
	}, patience, time.Millisecond)
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func init() { engines["etcd"] = etcdPlaces }

// etcdPlaces starts one etcd, and gives each place a prefix of its own.
func etcdPlaces(t *testing.T) func() place {
	server := startEtcd(t)
	return func() place {
		e := server.dial(t, "/"+rand.Text()+"/")
		return place{
			open:    func() *Store { return elect(t, e).Store },
			restore: func(contents Contents) error { return e.Restore(t.Context(), contents) },
			format: func() int {
				reply, err := e.read(t.Context(), formatKey)
				require.NoError(t, err)
				format, err := strconv.Atoi(string(reply.Kvs[0].Value))
				require.NoError(t, err)
				return format
			},
			setFormat: func(format int) {
				_, err := e.client.Put(t.Context(), e.prefix+formatKey, strconv.Itoa(format))
				require.NoError(t, err)
			},
		}
	}
}

func elect(t *testing.T, e *Etcd) *Term {
	term, err := e.Campaign(t.Context(), []byte(rand.Text()), 10*time.Second)
	require.NoError(t, err)
	require.NotNil(t, term)
	t.Cleanup(func() { _ = term.Close() })
	return term
}

func (e *Etcd) count(t *testing.T, prefix string) int {
	reply, err := e.read(t.Context(), prefix, etcd.WithPrefix(), etcd.WithCountOnly())
	require.NoError(t, err)
	return int(reply.Count)
}

func awaitOver(t *testing.T, done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(patience):
		require.Fail(t, "it did not end")
	}
}

func TestPromiseASlowWriterNeverOverwritesANewerOne_ADeposedLeader(t *testing.T) {
	t.Parallel()
	e := startEtcd(t).dial(t, "/p/")
	old := elect(t, e)
	rival, err := e.Campaign(t.Context(), []byte("rival"), 10*time.Second)
	require.NoError(t, err)
	require.Nil(t, rival)

	watching, stop := context.WithCancel(t.Context())
	go func() {
		e.AwaitEnd(watching, old.Number)
		stop()
	}()
	require.NoError(t, old.Put(Batch{"head": "old"}))
	_, revision, _ := e.readLeader(t.Context())
	_, err = e.client.Compact(t.Context(), revision)
	require.NoError(t, err)
	require.NoError(t, watching.Err())

	_, err = e.client.Revoke(t.Context(), old.engine.(*etcdEngine).lease) // As when it runs out.
	require.NoError(t, err)
	next := elect(t, e)
	require.Error(t, old.Put(Batch{"head": "late"}))
	assert.Equal(t, "old", read[string](t, next.Store, "head"))
	assert.ErrorIs(t, old.LeaseErr(), ErrUnavailable)
	assert.Greater(t, next.Number, old.Number)
	awaitOver(t, old.Context.Done())
	awaitOver(t, watching.Done())
}

// lossy is a link to etcd that loses transactions, or only their replies.
type lossy struct {
	etcdserverpb.KVClient
	requests, replies atomic.Int32 // How many more to lose.
	late              atomic.Pointer[etcdserverpb.TxnRequest]
}

func (l *lossy) Txn(ctx context.Context, request *etcdserverpb.TxnRequest, options ...grpc.CallOption) (*etcdserverpb.TxnResponse, error) {
	if l.requests.Add(-1) >= 0 {
		l.late.CompareAndSwap(nil, request)
		return nil, errors.New("lost")
	}
	reply, err := l.KVClient.Txn(ctx, request, options...)
	if l.replies.Add(-1) >= 0 {
		return nil, errors.New("lost")
	}
	return reply, err
}

func TestAWriteOfUnknownOutcomeIsSettledByReading(t *testing.T) {
	t.Parallel()
	e := startEtcd(t).dial(t, "/p/")
	link := &lossy{KVClient: etcd.RetryKVClient(e.client)}
	e.client.KV = etcd.NewKVFromKVClient(link, e.client)
	term := elect(t, e)

	link.replies.Store(2)
	revision, err := term.Commit(0, Batch{"head": "repeated"})
	require.NoError(t, err, "a later try finds that the first has happened")

	link.requests.Store(1000)
	_, err = term.Commit(revision, Batch{"head": "never"})
	require.ErrorIs(t, err, ErrUnknown)
	require.ErrorIs(t, term.Put(Batch{"other": 1}), ErrUnavailable)
	link.requests.Store(0)
	require.Eventually(t, func() bool { return term.LeaseErr() == nil }, patience, 10*time.Millisecond)
	reply, err := link.KVClient.Txn(t.Context(), link.late.Load())
	require.NoError(t, err)
	require.False(t, reply.Succeeded, "once settled, it cannot arrive late")

	link.replies.Store(1000)
	_, err = term.Commit(revision, Batch{"head": "unconfirmed"})
	require.ErrorIs(t, err, ErrUnknown)
	link.replies.Store(0)
	awaitOver(t, term.Context.Done())
	require.NoError(t, term.Close())
	assert.Equal(t, "unconfirmed", read[string](t, elect(t, e).Store, "head"))
}

func TestPartsGoWithTheirValue(t *testing.T) {
	t.Parallel()
	e := startEtcd(t).dial(t, "/p/")
	term := elect(t, e)
	require.NoError(t, term.Put(Batch{"a": noise(maxRequest + 1), "a b": noise(maxRequest + 2)}))
	require.NoError(t, term.Put(Batch{"a": noise(maxRequest + 3)}))
	assert.Equal(t, 4, e.count(t, partPrefix))
	require.NoError(t, term.Close())
	require.NoError(t, elect(t, e).Put(Batch{"a": nil, "a b": 1}))
	assert.Zero(t, e.count(t, partPrefix))
}

func TestAFullEtcdSaysSo(t *testing.T) {
	t.Parallel()
	term := elect(t, startEtcd(t, "--quota-backend-bytes", "500000").dial(t, "/p/"))
	require.NoError(t, term.Put(Batch{"small": 1}))
	assert.ErrorContains(t, term.Put(Batch{"large": noise(600_000)}), "space exceeded")
	assert.Equal(t, 1, read[int](t, term.Store, "small"))
}

func TestAPrefixThatIsNotForThisBuildIsLeftUntouched(t *testing.T) {
	t.Parallel()
	server := startEtcd(t)
	e := server.dial(t, "/p/")
	for format, want := range map[string]string{"3": "newer format 3", "{}": "another program", restoringPrefix + "x": "has not finished"} {
		put, err := e.client.Put(t.Context(), "/p/"+formatKey, format)
		require.NoError(t, err)
		_, err = e.Campaign(t.Context(), []byte("leader"), 10*time.Second)
		assert.ErrorContains(t, err, want)
		_, revision, _ := e.readLeader(t.Context())
		assert.Equal(t, put.Header.Revision, revision)
	}

	_, err := e.client.Txn(t.Context()).Then(e.putOp(formatKey, restoringPrefix+"x"), e.putOp(dataPrefix+"half", "of an earlier restore")).Commit()
	require.NoError(t, err)
	require.NoError(t, e.Restore(t.Context(), Contents{}))
	assert.ErrorIs(t, elect(t, e).Get("half", new(any)), ErrNotFound)
}

// The fixture is the layout of a prefix. What the values mean has its own, in test/e2e.
func TestAPrefixOfAnEarlierFormatOpens(t *testing.T) {
	t.Parallel()
	e := startEtcd(t).dial(t, "/p/")
	content, err := os.ReadFile("testdata/format1/etcd.json")
	require.NoError(t, err)
	var stored map[string][]byte
	require.NoError(t, json.Unmarshal(content, &stored))
	for key, value := range stored {
		_, err := e.client.Put(t.Context(), "/p/"+key, string(value))
		require.NoError(t, err)
	}
	s := elect(t, e).Store
	assert.Equal(t, []string{"whole", "in pieces"}, []string{read[string](t, s, "head"), read[string](t, s, "rows/1")})
	_, err = s.Commit(2, Batch{"rows/1": nil})
	require.NoError(t, err)
	assert.Zero(t, e.count(t, partPrefix))
}
