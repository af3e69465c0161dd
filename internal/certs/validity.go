package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/controlplane/internal/spec"
)

var errNotYetValid = errors.New("is not valid until")

// CheckRenewal says why the new content of files must not replace the content in service, or returns nil.
// Content that is out of date is refused only while the content in service is valid, because otherwise nothing is lost by it.
func CheckRenewal(files spec.Files, inService, renewed spec.PEM) error {
	if len(inService.Cert) == 0 || bytes.Equal(inService.Cert, renewed.Cert) {
		return nil
	}

	now := time.Now()
	err := checkDates(files, renewed, now)
	if err == nil {
		return nil
	}
	inServiceIsValid := checkDates(files, inService, now) == nil
	if inServiceIsValid {
		return fmt.Errorf("%w, so the earlier certificate stays in service", err)
	}
	return nil
}

// CheckStarted returns an error if the content of files is not valid yet.
func CheckStarted(files spec.Files, content spec.PEM) error {
	if err := checkDates(files, content, time.Now()); errors.Is(err, errNotYetValid) {
		return err
	}
	return nil
}

// checkDates says why content is not valid at a time, or returns nil.
func checkDates(files spec.Files, content spec.PEM, at time.Time) error {
	chain, err := parseChain(content.Cert)
	if err != nil {
		return fmt.Errorf("%s: %w", files.Name(), err)
	}

	// A CA bundle needs one valid root.
	isValid := func(cert *x509.Certificate) bool { return checkPeriod(cert, at) == nil }
	if files.IsBundle() && slices.ContainsFunc(chain, isValid) {
		return nil
	}

	leaf := chain[0]
	if err := checkPeriod(leaf, at); err != nil {
		return fmt.Errorf("%s %w", files.Name(), err)
	}

	// Clients can do without the certificates above the leaf's issuer, and chains often end with an old cross-signature.
	isNotIssuer := func(cert *x509.Certificate) bool { return !bytes.Equal(cert.RawSubject, leaf.RawIssuer) }
	issuers := slices.DeleteFunc(chain[1:], isNotIssuer)
	if len(issuers) > 0 && !slices.ContainsFunc(issuers, isValid) {
		return fmt.Errorf("the issuer's certificate in %s %w", files.Name(), checkPeriod(issuers[0], at))
	}
	return nil
}

func checkPeriod(cert *x509.Certificate, at time.Time) error {
	switch {
	case at.Before(cert.NotBefore):
		return fmt.Errorf("%w %s", errNotYetValid, cert.NotBefore.Format(time.RFC3339))
	case at.After(cert.NotAfter):
		return fmt.Errorf("expired on %s", cert.NotAfter.Format(time.RFC3339))
	}
	return nil
}
