package main

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"flotilla/cmd/flotilla/option"
	"flotilla/frontend/certs"
)

// From the range that is kept for documentation. Nothing here binds it or sends to it.
const exposed = "192.0.2.1"

func saved(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnExposedNodeNeedsCertificatesAndAPassword(t *testing.T) {
	folder, password := t.TempDir(), saved(t, "secret\n")
	if err := certs.Folder(folder).Issue([]string{exposed}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		address string
		options securityOptions
		want    string
	}{
		{"127.0.0.2", securityOptions{}, ""},
		{"::1", securityOptions{}, ""},
		{exposed, securityOptions{insecure: true}, ""},
		{exposed, securityOptions{folder: folder, adminPasswordFile: password}, ""},
		{exposed, securityOptions{}, "lacks peer certificates and a first administrator's password"},
		{exposed, securityOptions{folder: folder}, "lacks a first administrator's password"},
		{exposed, securityOptions{server: certs.Folder(folder).Server(), adminPasswordFile: password}, "lacks peer certificates."},
		{"127.0.0.1", securityOptions{peer: certs.Folder(folder).Peer()}, "go together"},
	} {
		c.options.peerName = certs.DefaultPeerName
		_, err := c.options.load(t.Context(), netip.MustParseAddr(c.address), slog.New(slog.DiscardHandler))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// The data folder cannot be made, and it is opened before any port. So even a broken refusal binds nothing.
func TestTheRefusalComesFirstAndShowsBothWays(t *testing.T) {
	root := newRoot()
	root.SetArgs([]string{"serve", "--listen", exposed, "--data", filepath.Join(saved(t, ""), "data")})
	err := root.ExecuteContext(t.Context())
	for _, want := range []string{"flotilla certs", "--admin-password-file", "--insecure"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestPasswordFiles(t *testing.T) {
	for _, content := range []string{"pä ss", "pä ss\n", "pä ss\r\n\r\n", "\ufeffpä ss\r\n", "\xff\xfep\x00\xe4\x00 \x00s\x00s\x00\r\x00\n\x00"} {
		if got, err := option.ReadPassword(saved(t, content), option.PasswordVariable); got != "pä ss" {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
	for content, want := range map[string]string{
		"": "no password", "\n": "no password", "ann\nsecret": "more than one line", "secret \n": "a space", "secr\xe9t": "UTF-8",
	} {
		if _, err := option.ReadPassword(saved(t, content), option.PasswordVariable); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secr") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
