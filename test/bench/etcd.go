package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// checkpointWait is longer than the second after which a server has stored its endpoints.
	checkpointWait = 1200 * time.Millisecond
	// bytesPut is etcd's count of the keys and values that were put.
	bytesPut = "etcd_debugging_mvcc_total_put_size_in_bytes"
)

// measureEtcd counts the bytes that a server writes to etcd when one of many instances changes.
func (b *bench) measureEtcd(ctx context.Context) error {
	title := fmt.Sprintf("KB written to etcd for one instance's change, among %s in %d backends", whole(b.plan.instances), b.plan.registryBackends)
	rows := newTable(title, "Server", "KB")
	defer rows.print()

	var failures error
	for _, name := range versions {
		written, err := b.kilobytesPerChange(ctx, name)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		rows.add(name, written.spread())
		b.scores.record(etcdBytes, name, written.median())
	}
	return failures
}

func (b *bench) kilobytesPerChange(ctx context.Context, name string) (series, error) {
	box, err := newSandbox(ctx, b.options)
	if err != nil {
		return nil, err
	}
	defer box.close()
	address, err := box.startEtcd(b.etcd)
	if err != nil {
		return nil, err
	}
	etcd := &server{sandbox: box, name: "etcd", http: address}

	s, err := startServer(ctx, b.options, name, registryConfig(b.plan.registryBackends), "--etcd", address)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := b.registerAll(s); err != nil {
		return nil, err
	}

	var written series
	time.Sleep(checkpointWait)
	for n := range b.plan.instanceChanges {
		before, err := etcd.metric(bytesPut)
		if err != nil {
			return nil, err
		}
		if err := s.call(b.registration(n) + "&ready=false"); err != nil {
			return nil, err
		}
		time.Sleep(checkpointWait)
		after, err := etcd.metric(bytesPut)
		if err != nil {
			return nil, err
		}
		if after == before {
			return nil, fmt.Errorf("%s: an instance's change wrote nothing to etcd", name)
		}
		written = append(written, (after-before)/1000)
	}
	return written, nil
}

// registryConfig has backends that follow the names r0, r1 and so on in the registry.
func registryConfig(backends int) string {
	var text strings.Builder
	text.WriteString("listeners: [{name: main, address: ':8080'}]\nservices:\n")
	for n := range backends / 2 {
		const line = "  s%d: {prefix: /s%[1]d, initial: blue, backends: {blue: {registry: r%d}, green: {registry: r%d}}}\n"
		fmt.Fprintf(&text, line, n, 2*n, 2*n+1)
	}
	return text.String()
}

// registration is the call that registers instance n. Like a real one, its id does not compress.
func (b *bench) registration(n int) string {
	id := sha256.Sum256(fmt.Append(nil, n))
	return fmt.Sprintf("PUT /registry/r%d/web-%x?ttl=1h&address=127.1.%d.%d:8080", n%b.plan.registryBackends, id[:5], n/250, 1+n%250)
}

func (b *bench) registerAll(s *server) error {
	calls, ctx := errgroup.WithContext(s.ctx)
	calls.SetLimit(maxParallelCalls)
	for n := 0; n < b.plan.instances && ctx.Err() == nil; n++ {
		calls.Go(func() error { return s.call(b.registration(n)) })
	}
	return errors.Join(calls.Wait(), s.ctx.Err())
}
