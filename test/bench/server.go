package main

import (
	"context"
	"os"
	"os/exec"
	"slices"
)

// The servers.
const (
	ours       = "controlplane"
	released   = "released"
	replicated = "3 replicas"
	floor      = "floor"
	perType    = "per type"
	example    = "example"
)

// versions are today's server and the released one.
var versions = []string{ours, released}

func isLibrary(name string) bool  { return name == perType || name == example }
func isBaseline(name string) bool { return name == floor || isLibrary(name) }

const configFile = "config.yaml"

// server is one of the servers, running in a sandbox of its own.
type server struct {
	*sandbox
	name   string
	binary string
	http   string // Of the last process, which among replicas is a follower.
	xds    []string
	own    []*exec.Cmd // Its processes, with etcd's if it has one, and with no proxy's.

	switches int
	changes  int // Of an endpoint.
}

// startServer returns a server that is ready. The flags are for a real one.
func startServer(ctx context.Context, o options, name, config string, flags ...string) (*server, error) {
	box, err := newSandbox(ctx, o)
	if err != nil {
		return nil, err
	}
	s := &server{sandbox: box, name: name, binary: o.binary}
	if name == released {
		s.binary = o.released
	}

	if err := s.startAll(o, config, flags); err != nil {
		s.close()
		return nil, err
	}
	s.own = slices.Clone(s.processes)
	return s, nil
}

func (s *server) startAll(o options, config string, flags []string) error {
	if err := s.write(configFile, config); err != nil {
		return err
	}
	if slices.Contains(flags, "--etcd") {
		return s.startOne(flags)
	}
	if s.name != replicated {
		return s.startOne(append(flags, "--data", s.dir))
	}

	etcd, err := s.startEtcd(o.etcd)
	if err != nil {
		return err
	}
	for range 3 {
		if err := s.startOne(append(flags, "--etcd", etcd)); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) startOne(flags []string) error {
	var xds string
	if err := freePorts(&s.http, &xds); err != nil {
		return err
	}
	s.xds = append(s.xds, xds)

	line := append([]string{s.binary, "serve", "--config", s.path(configFile), "--http", s.http, "--xds", xds}, flags...)
	if isBaseline(s.name) {
		line = []string{os.Args[0], "baseline", s.name, s.path(configFile), s.http, xds}
	}
	if err := s.start(s.command(line...)); err != nil {
		return err
	}
	return s.awaitStart(s.name, func() error { return s.call("GET /readyz") })
}

// startEtcd starts one member, and returns its address.
func (s *sandbox) startEtcd(program string) (string, error) {
	var client, peer string
	if err := freePorts(&client, &peer); err != nil {
		return "", err
	}
	etcd := s.command(program, "--data-dir", s.path("etcd"),
		"--listen-client-urls", "http://"+client,
		"--advertise-client-urls", "http://"+client,
		"--listen-peer-urls", "http://"+peer)
	return client, s.start(etcd)
}
