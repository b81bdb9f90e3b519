package option

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestHosts(t *testing.T) {
	want := []string{"db1", "10.0.0.2:9045", "[::1]:9045", "fe80::1%eth0", "*.db_peers.example."}
	for _, separator := range []string{",", ", ", " ", "\n", "\r\n", ",\u00a0"} {
		hosts := []string{"default"}
		if err := NewHosts(&hosts).Set(strings.Join(want, separator) + separator); err != nil || !slices.Equal(hosts, want) {
			t.Errorf("parted by %q: got %q, %v", separator, hosts, err)
		}
	}
	for _, text := range []string{"", ",\n", "db1;db2", "http://db1", "db1:port", "db1:99999", ":9045", `"db1"`, "\ufeffdb1", "db1 # the first"} {
		if err := NewHosts(new([]string)).Set(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestHostsMayBeRepeated(t *testing.T) {
	hosts := []string{"default"}
	flag := NewHosts(&hosts)
	if err := errors.Join(flag.Set("db1"), flag.Set("db2")); err != nil || flag.String() != "db1,db2" {
		t.Errorf("got %q, %v", hosts, err)
	}
}
