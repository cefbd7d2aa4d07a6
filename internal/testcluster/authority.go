package testcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	authorityFile   = "ca.crt"
	servingCertFile = "serving.crt"
	keyFile         = "cluster.key"
)

// authority issues a cluster's certificates. Nothing here is secret, so one key serves them all.
type authority struct {
	key             *ecdsa.PrivateKey
	cert            *x509.Certificate
	keyPEM, certPEM []byte
	anonymous       *http.Client
}

func newAuthority() (a *authority, err error) {
	a = &authority{}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.cert, err = cert.NewSelfSignedCACert(cert.Config{CommonName: "testcluster"}, a.key); err != nil {
		return nil, err
	}
	if a.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(a.key); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.cert)
	a.anonymous = &http.Client{
		Timeout:   10 * time.Second,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	}
	a.certPEM, err = cert.EncodeCertificates(a.cert)
	return a, err
}

// issue returns a certificate that is good both for a user and for a server on loopback.
func (a *authority) issue(name string, groups ...string) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		DNSNames:    []string{"localhost", "kubernetes.default.svc"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   a.cert.NotBefore,
		NotAfter:    a.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.cert, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(&x509.Certificate{Raw: der})
}

// get returns nil if a health endpoint answers that all is well.
func (a *authority) get(url string) error {
	_, err := get(a.anonymous, url)
	return err
}

func (c *Cluster) writeKeys() (err error) {
	if c.authority, err = newAuthority(); err != nil {
		return err
	}
	serving, err := c.authority.issue("kube-apiserver")
	return errors.Join(err,
		os.WriteFile(c.path(authorityFile), c.authority.certPEM, 0o600),
		os.WriteFile(c.path(keyFile), c.authority.keyPEM, 0o600),
		os.WriteFile(c.path(servingCertFile), serving, 0o600),
	)
}
