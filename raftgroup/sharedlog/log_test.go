package sharedlog

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

const (
	testSegmentBytes = 16 << 10
	testGroups       = 3
	sectorBytes      = 512
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeDisk loses power on request: the next frame reaches the file in some of its sectors only, and no later one does.
// It skips the real syncs, which would only slow the test.
type fakeDisk struct {
	mu          sync.Mutex
	random      *rand.Rand
	dying, dead bool
}

type diskFile struct {
	File
	*fakeDisk
}

func (d *fakeDisk) wrap(path string, file File) File {
	if filepath.Base(path) == unfinishedName {
		return diskFile{file, &fakeDisk{}}
	}
	return diskFile{file, d}
}

func (d *fakeDisk) losePower() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dying = true
}

func (f diskFile) Sync() error { return nil }

func (f diskFile) WriteAt(data []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.dying {
		return f.File.WriteAt(data, offset)
	}
	for done := 0; done < len(data) && !f.dead; {
		at := offset + int64(done)
		sector := data[done:min(len(data), done+int(sectorBytes-at%sectorBytes))]
		if done += len(sector); f.random.IntN(4) > 0 {
			if _, err := f.File.WriteAt(sector, at); err != nil {
				return 0, err
			}
		}
	}
	f.dead = true
	return len(data), nil
}

// model is a naive log of one group. Its first element is the base, and it is nil if the group has no log.
type model []Entry

type models [testGroups]model

// matches allows for compaction, which a crash may undo.
func (m model) matches(g *Group) bool {
	base, last := g.Bounds()
	if m == nil || !g.Exists() {
		return m == nil && !g.Exists()
	}
	if term, _ := g.Term(m[0].Index); base > m[0].Index || term != m[0].Term || last != m[len(m)-1].Index {
		return false
	}
	return !slices.ContainsFunc(m[1:], func(want Entry) bool {
		got, err := g.Get(want.Index)
		return err != nil || got.Term != want.Term || got.Type != want.Type || !bytes.Equal(got.Data, want.Data)
	})
}

func (m models) match(l *Log) bool {
	for id, each := range m {
		if !each.matches(l.Group(uint64(id))) {
			return false
		}
	}
	return true
}

// step makes one random change to both logs.
func (m *models) step(random *rand.Rand, l *Log) {
	id := random.IntN(testGroups)
	g, old := l.Group(uint64(id)), slices.Clip(m[id])
	switch choice := random.IntN(100); {
	case old == nil || choice < 2:
		m[id] = model{{Index: random.Uint64N(50), Term: random.Uint64()}}
		g.Reset(m[id][0].Index, m[id][0].Term)
	case choice < 3:
		m[id] = nil
		g.Drop()
	case choice < 10 && len(old) > 1:
		m[id] = old[:1+random.IntN(len(old)-1)]
		g.Truncate(old[len(m[id])].Index)
	case choice < 25:
		m[id] = old[random.IntN(len(old)):]
		g.Compact(m[id][0].Index)
	default:
		size := random.IntN(1500)
		if choice == 99 {
			size += testSegmentBytes
		}
		entry := Entry{old[len(old)-1].Index + 1, random.Uint64(), uint8(choice), bytes.Repeat([]byte{byte(size)}, size)}
		m[id] = append(old, entry)
		g.Append(entry)
	}
}

func syncAll(l *Log) {
	for id := range uint64(testGroups) {
		l.Group(id).Sync()
	}
}

// After a power loss the log is as it was after some change, and no earlier than the last sync.
func TestPowerLossKeepsAPrefixWithAllThatWasSynced(t *testing.T) {
	reclaimed := 0
	for seed := range uint64(12) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		possible := []models{{}}
		for round := range 8 {
			d := &fakeDisk{random: rand.New(rand.NewPCG(seed, uint64(round)))}
			l, err := Open(Options{Dir: dir, SegmentBytes: testSegmentBytes, WrapFile: d.wrap})
			must(t, err)
			i := slices.IndexFunc(possible, func(m models) bool { return m.match(l) })
			if i < 0 {
				t.Fatalf("seed %d, round %d: the log is in none of the %d possible states", seed, round, len(possible))
			}
			state := possible[i]
			for range random.IntN(150) {
				if state.step(random, l); random.IntN(4) == 0 {
					syncAll(l)
				}
				if random.IntN(25) == 0 {
					freed, err := l.Reclaim()
					if must(t, err); freed {
						reclaimed++
					}
				}
			}
			if syncAll(l); !state.match(l) {
				t.Fatalf("seed %d, round %d: the open log differs from its model", seed, round)
			}
			d.losePower()
			possible = []models{state}
			for range random.IntN(10) {
				state.step(random, l)
				possible = append(possible, state)
			}
			must(t, l.Close())
		}
	}
	if reclaimed < 20 {
		t.Fatalf("only %d segments were reclaimed", reclaimed)
	}
}

// Harm to a closed log is either reported, or touches nothing that matters.
func TestDamageIsNeverSilent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	options := Options{Dir: t.TempDir(), SegmentBytes: testSegmentBytes, WrapFile: (&fakeDisk{}).wrap}
	l, err := Open(options)
	must(t, err)
	var state models
	for steps := 0; steps < 100 || len(l.Oldest()) == 0 && steps < 1000; steps++ {
		state.step(random, l)
		syncAll(l)
	}
	must(t, l.Close())
	paths, err := filepath.Glob(filepath.Join(options.Dir, "*.log"))
	must(t, err)

	reported := 0
	for trial := range 150 {
		copied := options
		copied.Dir = filepath.Join(t.TempDir(), "log")
		must(t, os.CopyFS(copied.Dir, os.DirFS(options.Dir)))
		victim := random.IntN(len(paths))
		path := filepath.Join(copied.Dir, filepath.Base(paths[victim]))
		data, err := os.ReadFile(path)
		must(t, err)
		switch at := random.IntN(len(data)); {
		case trial%10 == 0 && victim > 0: // without the oldest, a group has no base, which Exists reports
			must(t, os.Remove(path))
		case trial%10 == 1:
			must(t, os.Truncate(path, int64(at)))
		default:
			data[at] ^= 1 << random.IntN(8)
			must(t, os.WriteFile(path, data, 0o600))
		}
		l, err := Open(copied)
		if errors.Is(err, ErrDamaged) {
			reported++
			continue
		}
		if must(t, err); !state.match(l) {
			t.Fatalf("trial %d: harm to %s went unnoticed", trial, path)
		}
		must(t, l.Close())
	}
	if reported < 30 {
		t.Fatalf("only %d trials did any damage", reported)
	}
}

func TestDamageToTheLastEntryIsNotTakenForATornWrite(t *testing.T) {
	options := Options{Dir: t.TempDir(), SegmentBytes: testSegmentBytes}
	l, err := Open(options)
	must(t, err)
	l.Group(1).Reset(0, 0)
	l.Group(1).Append(Entry{Index: 1, Data: []byte("precious")})
	must(t, l.Close())
	data, err := os.ReadFile(l.segments[0].path)
	must(t, err)
	must(t, os.WriteFile(l.segments[0].path, bytes.Replace(data, []byte("precious"), []byte("previous"), 1), 0o600))
	if _, err := Open(options); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got error %v", err)
	}
}

func TestACutInASegmentThatGrewIsNotTakenForATornWrite(t *testing.T) {
	options := Options{Dir: t.TempDir(), SegmentBytes: testSegmentBytes}
	l, err := Open(options)
	must(t, err)
	l.Group(1).Reset(0, 0)
	l.Group(1).Append(Entry{Index: 1, Data: make([]byte, 4*testSegmentBytes)})
	must(t, l.Close())
	must(t, os.Truncate(l.segments[0].path, 2*testSegmentBytes))
	if _, err := Open(options); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got error %v", err)
	}
}
