// Package nacos finds instances in Nacos, through its makers' SDK.
package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"example.com/controlplane/internal/discovery"
	"example.com/controlplane/internal/spec"
)

const (
	retryAfter     = 2 * time.Second
	healthInterval = time.Second
	connectPause   = 250 * time.Millisecond
	timeout        = 3 * time.Second
)

// Source watches services in Nacos. It calls Read to read a password file.
type Source struct {
	Read func(path string) ([]byte, error)
}

// Watch reports a backend's instances at each change, until ctx ends.
func (s Source) Watch(ctx context.Context, backend spec.Backend, report discovery.Report) {
	for ctx.Err() == nil {
		if err := s.watch(ctx, *backend.Nacos, report); err != nil {
			report(nil, fmt.Errorf("subscribe to %s at %s: %w", backend.Nacos.Service, backend.Nacos.Server, err))
		}
		time.Sleep(retryAfter)
	}
}

// watch reports the instances until the connection fails. The SDK alone would go on
// with its cached list, and after a restart of Nacos with a login that is no longer valid.
func (s Source) watch(ctx context.Context, target spec.Nacos, report discovery.Report) error {
	scratch, err := os.MkdirTemp("", "controlplane-nacos-") // The SDK insists on a folder for its log and cache.
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	client, err := s.connect(target, scratch)
	if err != nil {
		return err
	}
	defer client.CloseClient()

	// The SDK sorts its lists in place, at the next push and when it repeats its subscriptions just after
	// it has connected. So a list is read only in the callback, and the subscription comes a moment later.
	time.Sleep(connectPause)
	if !client.ServerHealthy() {
		return errors.New("there is no connection; check the server and its gRPC port")
	}

	var answer atomic.Pointer[[]discovery.Instance]
	changed := make(chan struct{}, 1)
	onPush := func(hosts []model.Instance, _ error) {
		answer.Store(new(instances(hosts)))
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	subscription := &vo.SubscribeParam{ServiceName: target.Service, GroupName: target.Group, SubscribeCallback: onPush}
	if err := client.Subscribe(subscription); err != nil {
		return fmt.Errorf("%w; check the server, its gRPC port and the login", err)
	}

	tick := time.Tick(healthInterval)
	for client.ServerHealthy() {
		select {
		case <-changed:
			report(*answer.Load(), nil)
		case <-tick:
			if answer.Load() == nil { // The SDK does not report a refusal.
				return errors.New("it was refused; check the login and its permissions")
			}
		case <-ctx.Done():
			return nil
		}
	}
	return errors.New("the connection is lost")
}

func (s Source) connect(target spec.Nacos, scratch string) (naming_client.INamingClient, error) {
	config := constant.ClientConfig{
		NamespaceId:          target.Namespace,
		Username:             target.Username,
		TimeoutMs:            uint64(timeout.Milliseconds()),
		CacheDir:             scratch,
		LogDir:               scratch,
		LogLevel:             "error",
		LogRollingConfig:     &constant.ClientLogRollingConfig{MaxSize: 1, MaxBackups: 1},
		NotLoadCacheAtStart:  true,
		UpdateCacheWhenEmpty: true, // The catalog decides whether to accept an empty answer.
	}
	if target.PasswordFile != "" {
		password, err := s.Read(target.PasswordFile)
		if err != nil {
			return nil, err
		}
		config.Password = strings.TrimRight(string(password), "\r\n")
	}
	server, _ := url.Parse(target.Server) // The config is valid.
	port, _ := strconv.ParseUint(cmp.Or(server.Port(), "8848"), 10, 16)
	if server.Scheme == "https" {
		config.TLSCfg = constant.TLSConfig{Appointed: true, Enable: true}
	}
	return clients.NewNamingClient(vo.NacosClientParam{ClientConfig: &config, ServerConfigs: []constant.ServerConfig{{
		Scheme: server.Scheme, IpAddr: server.Hostname(), Port: port, ContextPath: strings.TrimSuffix(server.Path, "/"),
	}}})
}

// instances scales the weights, which are fractions in Nacos, so that the largest is 1000.
func instances(hosts []model.Instance) []discovery.Instance {
	largest := math.SmallestNonzeroFloat64
	for _, host := range hosts {
		largest = max(largest, host.Weight)
	}
	all := make([]discovery.Instance, len(hosts))
	for n, host := range hosts {
		i := discovery.Instance{
			ID:      host.InstanceId,
			Address: net.JoinHostPort(host.Ip, strconv.FormatUint(host.Port, 10)),
			Zone:    host.ClusterName,
			Weight:  uint32(math.Round(max(host.Weight, 0) / largest * 1000)),
			Alive:   host.Healthy,
		}
		switch {
		case !host.Healthy:
			i.Unready = "Nacos lists it as unhealthy"
		case !host.Enable:
			i.Unready = "Nacos lists it as disabled"
		case host.Weight <= 0:
			i.Unready = "its weight in Nacos is 0"
		}
		all[n] = i
	}
	return all
}
