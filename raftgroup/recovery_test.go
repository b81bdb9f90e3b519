package raftgroup

import (
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"flotilla/raftgroup/sharedlog"
)

func TestLaggingFollowerCatchesUpBySnapshot(t *testing.T) {
	a, _, c := trio(t, smallLog)
	c.stop()
	a.outrun()
	c.start()
	c.agreesWith(a)
	if c.machines[1].installCount() == 0 {
		t.Fatal("no snapshot was installed")
	}
	a.write("after")
	c.stop()
	c.start()
	c.agreesWith(a)
}

func TestIdleAndLeaderlessGroupsDoNotPinTheLog(t *testing.T) {
	a, b, _ := trio(t, smallLog)
	a.found(2, GroupConfig{Voters: abc, Preferred: "a"})
	a.found(3, GroupConfig{Voters: []NodeID{"a", "b"}, Preferred: "a"})
	a.eventually("a leads", func() bool { return a.leads(2) && a.leads(3) })
	a.must(<-proposeAsync(a.group(2), "idle"))
	b.group(3).Stop()
	stuck := proposeAsync(a.group(3), "stuck")
	for range 3 {
		a.outrun()
	}
	expectError(t, <-stuck, ErrUnknown)

	a.stop()
	a.start()
	b.run(3, b.configs[3])
	a.eventually("both groups hold their command", func() bool {
		return len(a.machines[2].commands()) == 1 && len(b.machines[3].commands()) == 1
	})
}

func TestOwnLogIsCompacted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil, "a")
	c.found(1, GroupConfig{Voters: []NodeID{"a"}, OwnLog: true})
	a := leaderAmong(c.nodes["a"])
	a.write(slices.Repeat([]string{"x"}, ownLogHighEntries)...)
	a.eventually("the log is compacted", func() bool { return !a.group(1).ownLogIsLong() })
	a.stop()
	a.start()
	if got := len(leaderAmong(a).machines[1].commands()); got != ownLogHighEntries {
		t.Fatalf("%d commands are left", got)
	}
}

func TestRebuildReplacesTheStateMachine(t *testing.T) {
	a, b, c := trio(t, nil)
	a.write("x", "y")
	a.must(a.group(1).Rebuild())
	a.agreesWith(leaderAmong(b, c))
	if status := a.group(1).Status(); status.Rebuilding || a.machines[1].installCount() != 1 {
		t.Fatalf("%d installs, and %+v", a.machines[1].installCount(), status)
	}
}

// A range that a split made begins with rows that are in no log.
func TestFounderThatLostItsFirstStateTakesASnapshot(t *testing.T) {
	a, _, c := trio(t, nil)
	a.write("x")
	c.agreesWith(a)
	c.stop()
	c.configs[1] = GroupConfig{}
	c.start()
	c.eventually("c installs a snapshot", func() bool { return c.machines[1].installCount() == 1 })
	c.agreesWith(a)
}

// Only a and b hold the write. With a away, the votes of c and of b, which has lost its log, would erase it.
func TestReplicaWithADamagedLogDoesNotVote(t *testing.T) {
	a, b, c := trio(t, nil)
	c.stop()
	a.write("acknowledged")
	a.stop()
	term := b.group(1).Status().Term
	b.stop()
	segments, err := filepath.Glob(filepath.Join(b.dir, "log", "*.log"))
	b.must(err)
	b.must(os.Truncate(segments[0], 100))
	b.start()
	c.start()

	b.eventually("b and c are linked", func() bool { return b.host.Reachable("c") })
	time.Sleep(4 * campaignStagger) // every turn to campaign has come
	if status := b.group(1).Status(); !status.Rebuilding || status.Leader != "" || status.Term != term {
		t.Fatalf("after term %d: %+v", term, status)
	}
	a.start()
	b.agreesWith(leaderAmong(a))
	if got := b.machines[1].commands(); len(got) != 1 || b.group(1).Status().Rebuilding {
		t.Fatalf("b holds %q", got)
	}
}

func TestLostVotesStopTheReplica(t *testing.T) {
	a, _, _ := trio(t, nil)
	a.stop()
	a.must(os.Remove(filepath.Join(a.dir, "votes.db")))
	delete(a.configs, 1)
	a.start()
	_, err := a.host.Start(1, a.machines[1], GroupConfig{Voters: abc})
	expectError(t, err, ErrDamaged)
}

// fullFile cannot be written while the disk is full, if it is a new file.
type fullFile struct {
	sharedlog.File
	full *atomic.Bool
}

func (f fullFile) WriteAt(data []byte, offset int64) (int, error) {
	if f.full.Load() {
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(data, offset)
}

func TestFullDiskRefusesWritesAndRecovers(t *testing.T) {
	var full atomic.Bool
	a, b, c := trio(t, func(config *Config) {
		config.Hooks.WrapLogFile = func(path string, file sharedlog.File) sharedlog.File {
			if config.ID == "a" && filepath.Ext(path) == "" {
				return fullFile{file, &full}
			}
			return file
		}
	})
	b.host.SetDiskFull(true) // or a would hand over
	c.host.SetDiskFull(true)
	a.eventually("it knows", func() bool { return !a.host.watch("b").hasRoom() && !a.host.watch("c").hasRoom() })
	full.Store(true)
	var err error
	a.eventually("a write fails", func() bool {
		err = <-proposeAsync(a.group(1), string(make([]byte, 20_000)))
		return err != nil
	})
	expectError(t, err, ErrDiskFull)
	a.must(await(a.group(1).ReadIndex))
	full.Store(false)
	a.eventually("a write succeeds", func() bool { return <-proposeAsync(a.group(1), "x") == nil })
}
