// Package inject makes a node suffer the faults that a settings file describes. It needs no privileges, and
// touches neither the machine's clock, its disks nor its network. Only a build with the tag "faults" links it.
package inject

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"flotilla/node"
	"flotilla/raftgroup"
)

const (
	// Variable is the environment variable that names the settings file.
	Variable = "FLOTILLA_FAULTS_FILE"
	// FirstWords is the line that a node logs at each start.
	FirstWords = "this build injects faults"
	// LastWords begins the line that a node logs when an injected fault ends it.
	LastWords = "injected: "
	// PollEvery is how long a change of the file may take to be noticed.
	PollEvery = 25 * time.Millisecond
)

// Settings are the faults in force on one node. They live in a file so that they outlast a restart.
type Settings struct {
	// To and From describe the traffic to and from other nodes, by host.
	To, From map[string]Link
	// RoundTrip is added to the round trips of each connection that the node opens from then on.
	RoundTrip   time.Duration
	ClockOffset time.Duration
	// DiskFull shows no free space, and leaves no room for a new file of the log.
	DiskFull bool
	// SyncDelay slows each sync of the log, so that a power loss finds one under way.
	SyncDelay time.Duration
	// PowerLossAt, if set, is when the node loses some of what it has not synced, and dies.
	PowerLossAt time.Time
	// CrashAt names a crash point at which the node dies.
	CrashAt string
}

// Write replaces the settings file at path.
func (s Settings) Write(path string) error {
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

type injector struct {
	settings atomic.Pointer[Settings]
	disk     disk
}

// Watch returns hooks that obey the settings file at path for as long as the process lives.
func Watch(path string) node.Faults {
	fmt.Fprintln(os.Stderr, FirstWords)
	in := new(injector)
	last := in.load(path, nil)
	go func() {
		for range time.Tick(PollEvery) {
			last = in.load(path, last)
		}
	}()
	return node.Faults{
		Clock:    func() time.Time { return time.Now().Add(in.settings.Load().ClockOffset) },
		DiskFull: func() bool { return in.settings.Load().DiskFull },
		DialPeer: in.dial,
		Raft:     raftgroup.Hooks{WrapLogFile: in.wrapFile, CrashPoint: in.crashPoint},
	}
}

func (in *injector) load(path string, last []byte) []byte {
	encoded, err := os.ReadFile(path)
	must(err)
	if bytes.Equal(encoded, last) {
		return last
	}
	settings := new(Settings)
	must(json.Unmarshal(encoded, settings))
	in.settings.Store(settings)
	if at := settings.PowerLossAt; !at.IsZero() {
		time.AfterFunc(time.Until(at), func() { die(fmt.Sprintf("power loss, which undid %d sectors", in.disk.losePower())) })
	}
	return encoded
}

func (in *injector) crashPoint(name string) {
	if in.settings.Load().CrashAt == name {
		die("crash at " + name)
	}
}

func die(cause string) {
	fmt.Fprintln(os.Stderr, LastWords+cause)
	must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

func must(err error) {
	if err != nil {
		panic(fmt.Sprintf("cannot inject faults: %v", err))
	}
}
