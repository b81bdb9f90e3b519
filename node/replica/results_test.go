package replica

import (
	"reflect"
	"testing"

	"flotilla/cql/partition"
	"flotilla/node/command"
	"flotilla/node/link"
)

func TestResultsLastUntilTheirDeadlinesThroughAFlush(t *testing.T) {
	var rs results
	refusal, batch := &result{status: link.Refused, payload: []byte("no")}, &result{batch: 7, payload: []byte{}}
	rs.add(command.RequestID{1}, 10, nil)
	rs.add(command.RequestID{2}, 20, refusal)
	rs.add(command.RequestID{3}, 30, batch)
	rs = decodeResults(rs.encode())
	if plain, _ := rs.find(command.RequestID{1}); plain.status != link.OK || len(plain.payload) > 0 {
		t.Fatalf("a plain success came back as %+v", plain)
	}
	rs.forgetBefore(20)
	for id, want := range map[command.RequestID]*result{{1}: nil, {2}: refusal, {3}: batch} {
		if got, seen := rs.find(id); seen != (want != nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("at time 20, %x has %+v (seen: %t)", id, got, seen)
		}
	}
}

func TestNeighbouringIDsAreRememberedAndForgottenApart(t *testing.T) {
	var rs results
	for last := 0; last < 256; last += 3 {
		rs.add(command.RequestID{15: byte(last)}, partition.Micros(last), nil)
	}
	rs.forgetBefore(100)
	for last := range 256 {
		if _, seen := rs.find(command.RequestID{15: byte(last)}); seen != (last%3 == 0 && last >= 100) {
			t.Errorf("id %d: seen is %t", last, seen)
		}
	}
}
