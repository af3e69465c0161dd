package main

import (
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/cli"
	"example.com/controlplane/internal/server"
	"example.com/controlplane/internal/snapshot"
	"example.com/controlplane/internal/standby"
)

func standbyCommand() *cobra.Command {
	var upstream snapshot.Bootstrap
	cmd := &cobra.Command{
		Use:     "standby --dir DIR --listen ADDR",
		Short:   "Run beside a proxy, and serve it a copy of its config while the server is down",
		GroupID: cli.Setup,
		Args:    cobra.NoArgs,
		Long: `Keep a copy of a group's last proven config, and serve it over xDS to a proxy that starts while
the server is down. Pass the address of --listen to "controlplane bootstrap --standby" for that proxy.`,
		Example: "  controlplane standby --dir /var/lib/standby --listen 127.0.0.1:18001",
	}
	dir := cmd.Flags().String("dir", "", "the `DIR` for the copy, which holds the group's private keys")
	address := cmd.Flags().String("listen", "", "the `ADDR` to serve the copy on: a loopback address, or unix:PATH")
	completeFlags := xdsClientFlags(cmd, &upstream)
	newLog := logFlags(cmd)
	_ = cmd.MarkFlagRequired("dir") // It fails only for a name that is no flag.
	_ = cmd.MarkFlagRequired("listen")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := completeFlags(); err != nil {
			return err
		}
		o := standby.Options{Group: upstream.Group, Dir: *dir, Servers: upstream.XDS, Token: upstream.Token}
		if o.Log, err = newLog(); err != nil {
			return err
		}
		if o.TLS, err = upstreamTLS(upstream); err != nil {
			return err
		}
		listener, err := listenLocally(*address)
		if err != nil {
			return err
		}
		defer listener.Close()
		local, err := standby.Open(o)
		if err != nil {
			return err
		}
		return local.Serve(cmd.Context(), listener)
	}
	return cmd
}

// listenLocally takes an address that no other machine reaches, since a standby asks for no credentials.
func listenLocally(address string) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(address, "unix:")
	if !isSocket {
		if !server.IsLoopback(address) {
			return nil, api.BadRequest.Errorf(
				"--listen %q must be on loopback, like 127.0.0.1:18001, or be unix:PATH: a standby hands out private keys", address)
		}
		return server.Listen("tcp", address, "--listen")
	}

	removeStaleSocket(path)
	return server.Listen("unix", path, "--listen")
}

// removeStaleSocket removes the socket that a killed standby has left. It leaves a socket in use, and any other file, alone.
func removeStaleSocket(path string) {
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
		return
	}
	info, err := os.Lstat(path)
	if err == nil && info.Mode().Type() == os.ModeSocket {
		_ = os.Remove(path) // If this fails, listening fails too, and says why.
	}
}
