package control

import (
	"crypto/rand"
	"errors"
	"fmt"

	"example.com/controlplane/internal/head"
	"example.com/controlplane/internal/history"
	"example.com/controlplane/internal/snapshot"
)

// start serves the stored state, before any proxy is accepted.
func (c *Controller) start() error {
	if err := c.writer.write(c.buildStoredHead); err != nil {
		return fmt.Errorf("load the stored state: %w", err)
	}
	if err := c.resumeReleases(); err != nil {
		return fmt.Errorf("resume the open releases: %w", err)
	}
	c.Configs.logStoredWarnings()
	return nil
}

func (c *Controller) buildStoredHead(stored *head.Head) (*change, error) {
	// The keys of a database that an earlier release wrote have no checksum.
	if hasRelease := stored.Generation > 0; hasRelease != (stored.Config != nil) {
		return nil, errors.New(`the store is damaged (it lacks its head or its config); move it away and use "controlplane restore"`)
	}

	next := stored.Copy()
	if next.ProbeToken == "" {
		next.ProbeToken = rand.Text()
	}
	if stored.Config == nil {
		return &change{next: next, store: storeNothing}, nil // Nothing is built: an empty snapshot would delete every listener.
	}

	c.writer.catalog.Configure(stored.Config)
	next.Pools, next.PoolsRevision = c.writer.catalog.Endpoints()
	secrets, err := c.Certificates.reload(stored)
	if err != nil {
		return nil, err
	}
	next.Secrets = secrets
	if err := next.Build(snapshot.Input{}); err != nil {
		return nil, err
	}
	if err := c.endpoints.checkpointForReplicas(); err != nil {
		return nil, err
	}

	// The versions differ if a certificate was renewed meanwhile, or if this build encodes differently.
	if next.SameVersions(stored) {
		return &change{next: next, store: storeNothing}, nil
	}
	return &change{next: next}, nil
}

func (c *Controller) resumeReleases() error {
	receipts, err := c.History.OpenReceipts()
	if err != nil {
		return err
	}
	for _, receipt := range receipts {
		c.writer.announce.resumed(receipt.Release)
		c.writer.tracker.Open(receipt)
		c.writer.tracker.MarkCached(receipt.Release.Generation)
	}

	// A status needs the newest release, and should work while etcd is away. This read leaves it in memory.
	if _, err := c.History.Release(c.Head().Generation); !errors.Is(err, history.ErrNotFound) {
		return err
	}
	return nil
}
