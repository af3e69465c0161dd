package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"

	"github.com/prometheus/procfs"

	"example.com/controlplane/internal/release"
)

// startEnvoy starts a real Envoy with one worker. All pinned ones share one core.
func (s *sandbox) startEnvoy(program, bootstrap string, pinned bool) (*exec.Cmd, error) {
	if err := s.write("envoy.yaml", bootstrap); err != nil {
		return nil, err
	}
	line := []string{program, "--config-path", s.path("envoy.yaml"), "--concurrency", "1", "--disable-hot-restart", "--log-level", "error"}
	if pinned {
		core, err := lastCore()
		if err != nil {
			return nil, err
		}
		line = append([]string{"taskset", "--cpu-list", fmt.Sprint(core)}, line...)
	}
	envoy := s.command(line...)
	return envoy, s.start(envoy)
}

// lastCore returns the last core that this process may use.
func lastCore() (uint64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	status, err := self.NewStatus()
	if err != nil {
		return 0, err
	}
	return status.CpusAllowedList[len(status.CpusAllowedList)-1], nil
}

// site is a real server and one real Envoy.
type site struct {
	*server
	ports
	envoy *exec.Cmd
}

// ports are the addresses of an Envoy.
type ports struct{ traffic, admin string }

// proxiesKey enables each stage of evidence.
func (p ports) proxiesKey() string {
	return fmt.Sprintf("proxies: {traffic: 'http://%s', admin: 'http://%s'}", p.traffic, p.admin)
}

// startSite returns once the Envoy has verified the config. Its bootstrap is the one that the server's own binary prints.
func startSite(ctx context.Context, o options, name string, pinned bool, configFor func(ports) string) (*site, error) {
	var p ports
	err := freePorts(&p.traffic, &p.admin)
	if err != nil {
		return nil, err
	}
	s := &site{ports: p}
	if s.server, err = startServer(ctx, o, name, configFor(p)); err != nil {
		return nil, err
	}
	if err := s.connectEnvoy(o.envoy, pinned); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *site) connectEnvoy(program string, pinned bool) error {
	bootstrap, err := s.command(s.binary, "bootstrap", "--node", "a", "--admin", s.admin, "--xds", s.xds[0]).Output()
	if err != nil {
		return fmt.Errorf("%s: bootstrap: %w", s.name, err)
	}
	if s.envoy, err = s.startEnvoy(program, string(bootstrap), pinned); err != nil {
		return err
	}
	if err := s.awaitStart("Envoy", s.checkInSync); err != nil {
		return err
	}
	_, err = s.latest(release.Verified)
	return err
}

func (s *site) checkInSync() error {
	reply, err := s.fetch("GET /nodes/a")
	if err != nil {
		return err
	}
	var node release.Node
	if err := json.Unmarshal([]byte(reply), &node); err != nil {
		return err
	}
	if !node.InSync {
		return errors.New("it is not in sync")
	}
	return nil
}
