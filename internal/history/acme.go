package history

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"example.com/controlplane/internal/spec"
	"example.com/controlplane/internal/store"
)

// ACMEHost is all that is known of one host's certificate from a CA.
type ACMEHost struct {
	Issued *IssuedCertificate `json:"issued,omitempty"`
	// Order is stored before the CA is asked to issue, so that a server which takes over goes on with it.
	Order   *ACMEOrder   `json:"order,omitempty"`
	Failure *ACMEFailure `json:"failure,omitempty"` // Nil if the last attempt worked.
}

// IssuedCertificate is the newest certificate of a host.
type IssuedCertificate struct {
	Directory string    `json:"directory"`
	PEM       spec.PEM  `json:"pem"`
	At        time.Time `json:"at"`
}

// ACMEOrder is an order that has not given a certificate yet.
type ACMEOrder struct {
	Directory string `json:"directory"`
	URL       string `json:"url"`
	Key       []byte `json:"key"` // The PEM key of the certificate to come.
}

// ACMEFailure describes the attempts that have failed in a row.
type ACMEFailure struct {
	Settings spec.ACME `json:"settings"` // Those of the last attempt.
	Count    int       `json:"count"`
	Problem  string    `json:"problem"`
	RetryAt  time.Time `json:"retry_at"`
}

// ACMEHosts returns the record of each host.
func (h *History) ACMEHosts() (map[string]ACMEHost, error) {
	keys, err := h.store.Keys(acmeHostPrefix)
	if err != nil {
		return nil, err
	}

	hosts := map[string]ACMEHost{}
	for _, k := range keys {
		var host ACMEHost
		if err := h.store.Get(k, &host); err != nil {
			return nil, err
		}
		hosts[strings.TrimPrefix(k, acmeHostPrefix)] = host
	}
	return hosts, nil
}

// SaveACMEHost stores a host's record.
func (h *History) SaveACMEHost(name string, host ACMEHost) error {
	return h.put(store.Batch{acmeHostPrefix + name: host})
}

// DeleteACMEHost removes a host's record.
func (h *History) DeleteACMEHost(name string) error {
	return h.put(store.Batch{acmeHostPrefix + name: nil})
}

// ACMEAccountKey returns the PEM key of the account at a CA, or nil if there is none yet.
func (h *History) ACMEAccountKey(directory string) ([]byte, error) {
	var key []byte
	err := h.getIfPresent(acmeAccountKey(directory), &key)
	return key, err
}

// SaveACMEAccountKey stores the key of the account at a CA.
func (h *History) SaveACMEAccountKey(directory string, key []byte) error {
	return h.put(store.Batch{acmeAccountKey(directory): key})
}

func acmeAccountKey(directory string) string {
	return fmt.Sprintf("%s%x", acmeAccountPrefix, sha256.Sum256([]byte(directory)))
}
