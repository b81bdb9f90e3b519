package main

import (
	"errors"
	"testing"
)

func TestEnvironmentFillsOnlyTheFlagsThatWereLeftOut(t *testing.T) {
	t.Setenv("FLOTILLA_DATA", "/var/lib/flotilla\r")
	t.Setenv("FLOTILLA_JOIN", "db1, db2\r\ndb3\r")
	t.Setenv("FLOTILLA_CQL_PORT", "19042 ")
	t.Setenv("FLOTILLA_RACK", "east")
	flags := newServe().Flags()
	if err := errors.Join(flags.Parse([]string{"--rack", "west"}), readEnvironment(flags)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"data": "/var/lib/flotilla", "join": "db1,db2,db3", "cql-port": "19042", "rack": "west"} {
		if got := flags.Lookup(name).Value.String(); got != want {
			t.Errorf("--%s is %q, want %q", name, got, want)
		}
	}
}
