package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"

	"example.com/controlplane/internal/access"
	"example.com/controlplane/internal/api"
	"example.com/controlplane/internal/certs"
	"example.com/controlplane/internal/spec"
)

// ports are opened only once there is something to serve, so that until then a client goes on to another replica.
type ports struct {
	api net.Listener
	xds net.Listener
}

// listen opens both ports, or neither.
func (o Options) listen() (ports, error) {
	apiPort, err := Listen("tcp", o.HTTP, "--http")
	if err != nil {
		return ports{}, err
	}
	xdsPort, err := Listen("tcp", o.XDS, "--xds")
	if err != nil {
		_ = apiPort.Close()
		return ports{}, err
	}
	return ports{api: apiPort, xds: xdsPort}, nil
}

// close ignores errors, because a server that has run has already closed its port.
func (p ports) close() {
	_ = p.api.Close()
	_ = p.xds.Close()
}

// checkPorts checks that the ports are safe to open, and that they are free.
func (o Options) checkPorts(keyring *access.Keyring) error {
	if err := o.checkExposure(keyring); err != nil {
		return err
	}

	opened, err := o.listen()
	if err != nil {
		return err
	}
	opened.close()
	return nil
}

// ownCertificates returns a function that lists the certificates which the ports are serving.
func (o Options) ownCertificates(apiTLS, xdsTLS *tls.Config) func() []api.Certificate {
	return func() (all []api.Certificate) {
		if apiTLS != nil {
			all = append(all, describeCertificate(o.HTTPTLS, apiTLS))
		}
		if xdsTLS != nil && o.XDSTLS != o.HTTPTLS {
			all = append(all, describeCertificate(o.XDSTLS, xdsTLS))
		}
		return all
	}
}

func describeCertificate(files spec.Files, config *tls.Config) api.Certificate {
	pair, _ := config.GetCertificate(nil) // If the files are bad, this is the last good pair.
	described := api.Certificate{File: files.Cert, Expires: &pair.Leaf.NotAfter}
	if err := certs.PortProblem(files, pair); err != nil {
		described.Problem = err.Error()
	}
	return described
}

// Listen takes a port, or says what to do about it. The flag is the one that chooses another.
func Listen(network, address, flag string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop the program that has it, or choose another with %s", address, flag)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check %s", err, flag)
	}
	return listener, nil
}
