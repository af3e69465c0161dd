// Package nacos finds instances in Nacos 2 and 3, over their gRPC protocol.
package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

const (
	retryAfter     = 2 * time.Second
	healthInterval = 2 * time.Second
	timeout        = 3 * time.Second
)

// Source watches services in Nacos. It calls Read to read a password file.
type Source struct {
	Read func(path string) ([]byte, error)
}

// Watch reports a backend's instances at each change, until ctx ends.
func (s Source) Watch(ctx context.Context, backend spec.Backend, report discovery.Report) {
	for ctx.Err() == nil {
		err := s.watch(ctx, *backend.Nacos, report, time.Tick(healthInterval))
		report(nil, fmt.Errorf("subscribe to %s at %s: %w", backend.Nacos.Service, backend.Nacos.Server, err))
		select {
		case <-ctx.Done():
		case <-time.After(retryAfter):
		}
	}
}

// watch reports the instances until its connection fails. It reports nothing once it has returned.
func (s Source) watch(ctx context.Context, target spec.Nacos, report discovery.Report, healthChecks <-chan time.Time) error {
	var receiving sync.WaitGroup
	defer receiving.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	password, err := s.password(target)
	if err != nil {
		return err
	}
	server := parseServer(target.Server)
	conn, err := connect(ctx, server)
	if err != nil {
		return fmt.Errorf("there is no connection; check the server and its gRPC port (%w)", err)
	}
	sub := &subscription{conn: conn, target: target, report: report}
	receiving.Go(func() { fail(conn.receive(sub.onPush)) })

	// Nacos checks a token only when it takes the subscription, so each connection logs in once, and no token has to be renewed.
	// A failed login ends nothing yet, because a Nacos with no access control may have no login either.
	var loginErr error
	if target.Username != "" {
		sub.token, loginErr = server.login(ctx, target.Username, password)
	}

	err = sub.follow(ctx, healthChecks)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isRefusal(err, errorNoRight) && loginErr != nil:
		return fmt.Errorf("the login failed: %w", loginErr)
	case isRefusal(err, errorNoRight):
		return fmt.Errorf("%w; check the login and its permissions", err)
	}
	return err
}

func (s Source) password(target spec.Nacos) (string, error) {
	if target.PasswordFile == "" {
		return "", nil
	}
	content, err := s.Read(target.PasswordFile)
	return strings.TrimRight(string(content), "\r\n"), err
}

// subscription follows one service over one connection.
type subscription struct {
	conn   *connection
	target spec.Nacos
	token  string
	report discovery.Report

	mu         sync.Mutex
	pushed     bool
	lastPushAt int64 // By Nacos's clock.
}

// follow subscribes, and then checks the connection at each tick, until that fails.
func (s *subscription) follow(ctx context.Context, healthChecks <-chan time.Time) error {
	err := s.subscribe(ctx)
	for first := true; err == nil; first = false {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-healthChecks:
		}

		// Nacos follows a new subscription with a push. If none has come, it may have dropped a subscription that came too early.
		if first && !s.hasPush() {
			err = s.subscribe(ctx)
		} else {
			err = s.conn.checkHealth(ctx)
		}
	}
	return err
}

func (s *subscription) subscribe(ctx context.Context) error {
	headers := map[string]string{"app": "controlplane"}
	if s.token != "" {
		headers["accessToken"] = s.token
	}
	response, err := s.conn.call(ctx, "SubscribeServiceRequest", headers, map[string]any{
		"module":      "naming",
		"namespace":   cmp.Or(s.target.Namespace, "public"),
		"groupName":   s.target.Group,
		"serviceName": s.target.Service,
		"clusters":    "", // All of them.
		"subscribe":   true,
	})
	if err != nil {
		return err
	}
	info, err := decodeServiceInfo(response)
	if err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.pushed { // A push may have overtaken this response, which comes from a cache.
		s.report(instances(info.Hosts), nil)
	}
	return nil
}

func (s *subscription) onPush(push *payload) error {
	info, err := decodeServiceInfo(push)
	if err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if info.LastRefTime < s.lastPushAt {
		// Either the list is old or Nacos's clock was set back. A new connection is right in both cases.
		return errors.New("a list has come that is older than the one before")
	}
	s.pushed = true
	s.lastPushAt = info.LastRefTime
	s.report(instances(info.Hosts), nil)
	return nil
}

func (s *subscription) hasPush() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pushed
}
