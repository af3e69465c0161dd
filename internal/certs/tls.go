package certs

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"sync"
	"time"

	"example.com/controlplane/internal/spec"
)

// reloadInterval is the least time between two reads of a key pair's files.
const reloadInterval = time.Second

// Server returns the TLS config of one of our own ports, or nil if no files are
// named. If clientCA is set, a certificate that a client offers must be signed by that CA.
func Server(files spec.Files, clientCA string) (*tls.Config, error) {
	if files == (spec.Files{}) {
		return nil, nil
	}

	pair, err := newReloadingPair(files)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil },
	}

	if clientCA != "" {
		config.ClientAuth = tls.VerifyClientCertIfGiven
		config.ClientCAs, err = Pool(clientCA)
	}
	return config, err
}

// Client returns the TLS config for calling our ports. With no ca it trusts the system's roots.
func Client(ca string, files spec.Files) (config *tls.Config, err error) {
	config = &tls.Config{}

	if files != (spec.Files{}) {
		pair, err := newReloadingPair(files)
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil }
	}

	if ca != "" {
		config.RootCAs, err = Pool(ca)
	}
	return config, err
}

// reloadingPair is a certificate and its key, which follow their files when those are renewed.
type reloadingPair struct {
	files spec.Files

	mu       sync.Mutex
	lastGood *tls.Certificate
	readAt   time.Time
}

func newReloadingPair(files spec.Files) (*reloadingPair, error) {
	if files.Cert == "" || files.Key == "" {
		return nil, errors.New("a certificate and its key go together; name both")
	}

	pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, err
	}
	return &reloadingPair{files: files, lastGood: &pair, readAt: time.Now()}, nil
}

// current returns the last valid pair that the files have held.
func (p *reloadingPair) current() *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()

	if time.Since(p.readAt) > reloadInterval {
		p.readAt = time.Now()
		if renewed, err := loadRenewal(p.files, p.lastGood); err == nil {
			p.lastGood = renewed
		}
	}
	return p.lastGood
}

// loadRenewal returns the pair in the files, or says why that pair must not replace the one in service.
func loadRenewal(files spec.Files, inService *tls.Certificate) (*tls.Certificate, error) {
	renewed, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, err
	}
	if err := CheckRenewal(files, encodeChain(inService), encodeChain(&renewed)); err != nil {
		return nil, err
	}
	return &renewed, nil
}

func encodeChain(pair *tls.Certificate) (encoded spec.PEM) {
	for _, der := range pair.Certificate {
		encoded.Cert = append(encoded.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return encoded
}

// PortProblem says what is wrong with the files of one of our own ports, given the pair that the port serves, or returns nil.
func PortProblem(files spec.Files, inService *tls.Certificate) error {
	if _, err := loadRenewal(files, inService); err != nil {
		return err
	}
	return CheckStarted(files, encodeChain(inService))
}
