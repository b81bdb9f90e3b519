package engine

import (
	"strings"
	"testing"
)

func TestARepeatedNameCountsItsValueEachTime(t *testing.T) {
	r := newRig(t)
	text := "SELECT * FROM one.t WHERE v IN (" + strings.Repeat("blob_as_int(:b), ", 64) + "blob_as_int(:b)) ALLOW FILTERING"
	_, err := r.query(text, Options{Names: []string{"b"}, Values: [][]byte{make([]byte, 1<<20)}})
	if err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("got %.200v", err)
	}
}

func TestThePreparedCacheCountsComputedConstants(t *testing.T) {
	p := newRig(t).prepare("SELECT mask_default((vector<double, 65536>)null) FROM one.t", "")
	if p.bytes() < 8*65536 {
		t.Errorf("a plan that holds half a MiB counts as %d bytes", p.bytes())
	}
}
