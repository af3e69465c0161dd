package replica

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// The paths of the peer port. An incompatible change to the link's messages needs a new linkPath.
const (
	linkPath = "/link/1"
	apiPath  = "/api" // Followed by a call's own path.
)

// http2Pings find a peer that is paused or cut off.
var http2Pings = &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 3 * time.Second}

// leaderInfo is what a leader publishes in etcd. Its key is new in each term, and both ends of a peer connection
// prove that they have that key. So whoever may read the etcd prefix is a replica, and there are no certificates to manage.
type leaderInfo struct {
	Name        string `json:"name"`
	Address     string `json:"address"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

const peerName = "controlplane-peer"

func (info leaderInfo) tlsConfig() (*tls.Config, error) {
	certificate, err := x509.ParseCertificate(info.Certificate)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{info.Certificate}, PrivateKey: ed25519.PrivateKey(info.Key)}},
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ServerName:   peerName,
		NextProtos:   []string{"h2"},
		MinVersion:   tls.VersionTLS13,
	}, nil
}

// peerPort is where a leader takes its followers' connections.
type peerPort struct {
	net.Listener
	address string // The address that followers dial.
	info    []byte // The encoded leaderInfo.
}

// openPeerPort makes the key for a new term, and listens for the replicas that have that key.
func openPeerPort(name string, peers Peers) (*peerPort, error) {
	public, key, _ := ed25519.GenerateKey(nil) // The system's random source does not fail.
	template := &x509.Certificate{DNSNames: []string{peerName}, NotAfter: time.Now().AddDate(100, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	info := leaderInfo{Name: name, Address: peers.Advertise, Certificate: certificate, Key: key}

	config, err := info.tlsConfig()
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", peers.Listen, config)
	if err != nil {
		return nil, fmt.Errorf("%w; check --peer", err)
	}
	if host, port, _ := net.SplitHostPort(info.Address); port == "0" {
		_, port, _ = net.SplitHostPort(listener.Addr().String())
		info.Address = net.JoinHostPort(host, port)
	}

	encoded, err := json.Marshal(info)
	return &peerPort{Listener: listener, address: info.Address, info: encoded}, err
}

// dial decodes a leaderInfo, and returns a transport that connects to that leader.
func dial(encoded []byte) (leaderInfo, *http.Transport, error) {
	var info leaderInfo
	if err := json.Unmarshal(encoded, &info); err != nil || len(info.Key) != ed25519.PrivateKeySize {
		return info, nil, errors.New("the leader's entry in etcd is not one that controlplane wrote")
	}
	config, err := info.tlsConfig()
	if err != nil {
		return info, nil, err
	}

	return info, &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 5 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               http2Pings,
		DisableCompression:  true,
	}, nil
}
