package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	cachev3 "github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	serverv3 "github.com/envoyproxy/go-control-plane/pkg/server/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/xds"
)

// content is the real server's resources, by type. Routes and endpoints alternate between two states.
// All is built in advance, so a baseline pays for no validation, building or storing.
type content [len(typeURLs)][2][]*anypb.Any

// publisher serves the content of each type after so many changes to it.
type publisher func(changes [len(typeURLs)]int)

// serveBaseline answers the two calls that the bench makes to the real server.
func serveBaseline(ctx context.Context, name, file, httpAddress, xdsAddress string) error {
	c, err := build(file)
	if err != nil {
		return err
	}
	var server *grpc.Server
	var publish publisher
	if name == floor {
		server, publish = bareServer(c)
	} else if server, publish, err = libraryServer(ctx, c, name == perType); err != nil {
		return err
	}
	var mu sync.Mutex
	var changes [len(typeURLs)]int
	publish(changes)
	mux := http.NewServeMux()
	for path, t := range map[string]int{"/switch": rds, "/registry/": eds} {
		mux.HandleFunc(path, func(http.ResponseWriter, *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			changes[t]++
			publish(changes)
		})
	}
	mux.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	listener, err := net.Listen("tcp", xdsAddress)
	if err != nil {
		return err
	}
	go func() { _ = server.Serve(listener) }() // The fleet would say if it failed.
	return http.ListenAndServe(httpAddress, mux)
}

func build(file string) (c content, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return c, err
	}
	parsed, err := spec.Parse(file, text)
	if err != nil {
		return c, err
	}
	state, _ := spec.State{}.Apply(parsed) // It refuses only what would remove a live backend.
	for i, side := range []string{"blue", "green"} {
		state, _ = state.Switch("service-0", side, 1)
		pools := map[string]*spec.Pool{spareCluster: {Endpoints: []spec.Endpoint{{Address: fmt.Sprint("127.0.0.1:", 1+i), Weight: 1}}}}
		set, err := snapshot.Build(snapshot.Input{State: state, Generation: 1, ProbeToken: "as long as a real token is", Pools: pools}, snapshot.Resume(nil))
		if err != nil {
			return c, err
		}
		for t, name := range []string{snapshot.CDS, snapshot.EDS, snapshot.LDS, snapshot.RDS} {
			for _, item := range set.View(spec.AnyGroup).Types[name].Items {
				c[t][i] = append(c[t][i], &anypb.Any{TypeUrl: typeURLs[t], Value: item.Encoded})
			}
		}
	}
	return c, nil
}

type oneGroup struct{}

func (oneGroup) ID(*corev3.Node) string { return "" }

// libraryServer is go-control-plane as its example sets it up, or the same with a version for each type.
func libraryServer(ctx context.Context, c content, versionPerType bool) (*grpc.Server, publisher, error) {
	var resources [len(typeURLs)][2][]types.Resource
	var failures error
	for t := range c {
		for i, items := range c[t] {
			for _, item := range items {
				message, err := item.UnmarshalNew()
				resources[t][i], failures = append(resources[t][i], message), errors.Join(failures, err)
			}
		}
	}
	cache, server := cachev3.NewSnapshotCache(false, oneGroup{}, nil), grpc.NewServer()
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, serverv3.NewServer(ctx, cache, nil))
	return server, func(changes [len(typeURLs)]int) {
		var entry cachev3.Snapshot
		for t, url := range typeURLs {
			version := fmt.Sprintf("%d-%d", changes[rds], changes[eds])
			if versionPerType {
				version = fmt.Sprint(changes[t])
			}
			entry.Resources[cachev3.GetResponseType(url)] = cachev3.NewResources(version, resources[t][changes[t]%2])
		}
		_ = cache.SetSnapshot(ctx, "", &entry) // It fails only when its context ends.
	}, failures
}

// bareServer writes one encoded message to every stream, and throws away what it reads. It has the real server's settings of gRPC.
func bareServer(c content) (*grpc.Server, publisher) {
	var mu sync.RWMutex
	var streams sync.Map
	var current [len(typeURLs)]xds.Encoded
	var published [len(typeURLs)]int
	server := grpc.NewServer(append(xds.Transport(), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) (err error) {
		mu.RLock()
		for _, message := range current {
			_ = stream.SendMsg(message) // RecvMsg will fail too.
		}
		streams.Store(stream, true)
		mu.RUnlock()
		defer streams.Delete(stream)
		for err == nil {
			err = stream.RecvMsg(&emptypb.Empty{})
		}
		return err
	}))...)
	return server, func(changes [len(typeURLs)]int) {
		mu.Lock()
		defer mu.Unlock()
		var all []any
		for stream := range streams.Range {
			all = append(all, stream)
		}
		for t, count := range changes {
			if current[t] != nil && published[t] == count {
				continue
			}
			response := &discoveryv3.DiscoveryResponse{VersionInfo: fmt.Sprint(count), Nonce: fmt.Sprint(count), TypeUrl: typeURLs[t], Resources: c[t][count%2]}
			current[t], published[t] = xds.Encoded{mem.SliceBuffer(encode(response))}, count
			var writers sync.WaitGroup
			for share := range slices.Chunk(all, 1+len(all)/runtime.GOMAXPROCS(0)) {
				writers.Go(func() {
					for _, stream := range share {
						_ = stream.(grpc.ServerStream).SendMsg(current[t])
					}
				})
			}
			writers.Wait()
		}
	}
}
