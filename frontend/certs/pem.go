// Package certs turns PEM files into TLS settings that follow the files as they change, and issues certificates
// for those who have none. Every error names the file and the way out.
package certs

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Every public authority's certificate together takes a quarter of this.
const maxFileBytes = 1 << 20

// ReadText returns a small text file, such as a certificate or a password, without its byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("%s has over %d bytes, so it is not the file that is wanted here", path, maxFileBytes)
	}
	return string(text), err
}

// readBlocks fails where pem.Decode would pass over a damaged block.
func readBlocks(path string) (blocks []*pem.Block, err error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	var lines []byte
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		lines = append(append(lines, strings.TrimSpace(line)...), '\n')
	}
	for block, rest := pem.Decode(lines); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	switch begun := strings.Count(text, "-----BEGIN"); {
	case begun == 0:
		return nil, fmt.Errorf("%s is not a PEM file, as it has no -----BEGIN line: convert DER, PKCS #12 or a Java keystore with openssl", path)
	case begun != len(blocks):
		return nil, fmt.Errorf("%s has a damaged PEM block: each needs its -----BEGIN and -----END lines on their own, with only base64 between", path)
	}
	return blocks, nil
}

func readCertificates(path string) (certificates []*x509.Certificate, err error) {
	blocks, err := readBlocks(path)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if block.Type == "CERTIFICATE" {
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("certificate %d in %s is damaged: %w", len(certificates)+1, path, err)
			}
			certificates = append(certificates, certificate)
		}
	}
	if certificates == nil {
		return nil, fmt.Errorf("%s holds a %s, where a CERTIFICATE is wanted", path, blocks[0].Type)
	}
	return certificates, nil
}

// ReadAuthorities returns the certificates in a file, to be trusted.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	certificates, err := readCertificates(path)
	return poolOf(certificates), err
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

func readKey(path string) (crypto.Signer, error) {
	blocks, err := readBlocks(path)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(blocks, func(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") })
	if at < 0 {
		return nil, fmt.Errorf("%s holds a %s, where a PRIVATE KEY is wanted", path, blocks[0].Type)
	}
	var key any
	switch block := blocks[at]; {
	case block.Type == "ENCRYPTED PRIVATE KEY", strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
		return nil, fmt.Errorf("the key in %s is encrypted: remove its passphrase with openssl pkey -in %[1]s -out NEW-FILE", path)
	case block.Type == "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	signer, signs := key.(crypto.Signer)
	if err != nil || !signs {
		return nil, fmt.Errorf("the %s in %s is damaged, or is not an RSA, ECDSA or Ed25519 key as openssl writes them", blocks[at].Type, path)
	}
	return signer, nil
}

// Pair names a certificate's file, which may hold its issuers too in any order, and its key's. They may be one file.
type Pair struct{ Cert, Key string }

// identity is a key, its certificate, and then each certificate's issuer.
type identity struct {
	key   crypto.Signer
	chain []*x509.Certificate
}

func (p Pair) read() (*identity, error) {
	certificates, certErr := readCertificates(p.Cert)
	key, keyErr := readKey(p.Key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	// A renewed certificate may stand beside the old one for the same key.
	slices.SortStableFunc(certificates, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })
	id := &identity{key: key}
	wanted := func(c *x509.Certificate) bool {
		if id.chain == nil {
			return key.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(c.PublicKey)
		}
		last := id.chain[len(id.chain)-1]
		return bytes.Equal(c.RawSubject, last.RawIssuer) && !bytes.Equal(last.RawSubject, last.RawIssuer)
	}
	for at := slices.IndexFunc(certificates, wanted); at >= 0; at = slices.IndexFunc(certificates, wanted) {
		id.chain = append(id.chain, certificates[at])
		certificates = slices.Delete(certificates, at, at+1)
	}
	if id.chain == nil {
		return nil, fmt.Errorf("the key in %s does not match any certificate in %s: give the key that the certificate was made for", p.Key, p.Cert)
	}
	for _, certificate := range id.chain {
		if err := checkDates(certificate); err != nil {
			return nil, fmt.Errorf("the certificate %q in %s %w", certificate.Subject, p.Cert, err)
		}
	}
	return id, nil
}

// Certificates reads the pair once, for a client that must show it.
func (p Pair) Certificates() ([]tls.Certificate, error) {
	id, err := Pair{cmp.Or(p.Cert, p.Key), cmp.Or(p.Key, p.Cert)}.read()
	if err != nil {
		return nil, err
	}
	return []tls.Certificate{*id.certificate()}, nil
}

func checkDates(certificate *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(certificate.NotAfter):
		return errors.New("expired on " + certificate.NotAfter.Format(time.RFC3339) + ": renew it")
	case now.Before(certificate.NotBefore):
		return errors.New("is not valid before " + certificate.NotBefore.Format(time.RFC3339) + ": check this machine's clock")
	}
	return nil
}

func (id *identity) certificate() *tls.Certificate {
	certificate := &tls.Certificate{PrivateKey: id.key, Leaf: id.chain[0]}
	for _, link := range id.chain {
		certificate.Certificate = append(certificate.Certificate, link.Raw)
	}
	return certificate
}
