package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// connectionsPerEnvoy each have one request open at a time.
const connectionsPerEnvoy = 8

// exchange is the request that a load repeats, and what each reply must have.
type exchange struct {
	headers     string // Further ones, each with its line end.
	status      int
	replyHeader string // The name of one, if a policy shows in the reply.
}

var plainExchange = exchange{status: http.StatusOK}

// loaded is a pinned Envoy that takes requests.
type loaded struct {
	envoy   *exec.Cmd
	address string
}

// cpuPerRequest loads all the Envoys at once, so that they meet the same machine. It returns, for each, the microseconds
// of CPU that a request took in each round. A first round warms them up, and is left out.
func (b *bench) cpuPerRequest(ctx context.Context, count int, envoys []loaded, exchanges []exchange) ([]series, error) {
	costs := make([]series, len(envoys))
	for round := range 1 + count {
		duration := b.plan.loadTime
		if round == 0 {
			duration /= 4
		}
		end := time.Now().Add(duration)

		var loads errgroup.Group
		for i, l := range envoys {
			loads.Go(func() error {
				cost, err := l.load(ctx, exchanges[i], end)
				if round > 0 {
					costs[i] = append(costs[i], cost)
				}
				return err
			})
		}
		if err := loads.Wait(); err != nil {
			return nil, err
		}
	}
	return costs, nil
}

// ratios divides the costs of each round by the base's of the same round.
func ratios(costs, base series) series {
	var all series
	for round := range costs {
		all = append(all, costs[round]/base[round])
	}
	return all
}

func (l loaded) load(ctx context.Context, e exchange, end time.Time) (microseconds float64, err error) {
	before := cpu(l.envoy)
	var requests atomic.Int64
	var clients errgroup.Group
	for range connectionsPerEnvoy {
		clients.Go(func() error {
			count, err := e.repeat(ctx, l.address, end)
			requests.Add(count)
			return err
		})
	}
	if err := clients.Wait(); err != nil {
		return 0, err
	}
	used := cpu(l.envoy) - before
	return used.Seconds() * 1e6 / float64(requests.Load()), nil
}

// repeat makes requests on one connection until the end, and at least one. It returns how many it made.
func (e exchange) repeat(ctx context.Context, address string, end time.Time) (int64, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}

	request := []byte("GET /page HTTP/1.1\r\nHost: shop.example.com\r\nUser-Agent: bench\r\nAccept: */*\r\n" + e.headers + "\r\n")
	replies := bufio.NewReader(conn)
	for count := int64(1); ; count++ {
		if _, err := conn.Write(request); err != nil {
			return 0, err
		}
		if err := e.readReply(replies); err != nil {
			return 0, err
		}
		if time.Now().After(end) {
			return count, nil
		}
	}
}

func (e exchange) readReply(from *bufio.Reader) error {
	reply, err := http.ReadResponse(from, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()

	if reply.StatusCode != e.status {
		return fmt.Errorf("a request got %s, not %d", reply.Status, e.status)
	}
	if e.replyHeader != "" && reply.Header.Get(e.replyHeader) == "" {
		return fmt.Errorf("a reply has no %s", e.replyHeader)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}
