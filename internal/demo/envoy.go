package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"example.com/controlplane/internal/envoy"
	"example.com/controlplane/internal/snapshot"
)

func findEnvoy(name string) (string, error) {
	path, err := envoy.Find(name)
	if err != nil {
		return "", fmt.Errorf(`%w, or use "make demo", which gets one`, err)
	}
	return path, nil
}

// runEnvoy runs the lab's proxy until ctx ends. If Envoy stops by itself, that is an error.
func (o Options) runEnvoy(ctx context.Context, path string) error {
	bootstrap, err := snapshot.Bootstrap{
		Node:          "envoy-book",
		Group:         "default",
		XDS:           []string{o.address(xdsPort)},
		Admin:         o.address(adminPort),
		StatsInterval: snapshot.DefaultStatsInterval,
	}.YAML()
	if err != nil {
		return err
	}

	args := []string{"--config-yaml", string(bootstrap), "--concurrency", "1", "--disable-hot-restart", "--log-level", "error"}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdout = os.Stderr
	cmd.Stderr = os.Stderr

	cause := cmp.Or(cmd.Run(), errors.New("exit status 0"))
	return fmt.Errorf("%s stopped (%w); check that it is Envoy 1.36 or later, and its output above", path, cause)
}
