package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// memoryLimit is the folder of a cgroup that the benchmark made. Unlike GOMEMLIMIT it counts the page cache.
type memoryLimit string

var killedForMemory = regexp.MustCompile(`(?m)^oom_kill [1-9]`)

// memoryCgroupOf returns the folder of the cgroup that accounts for a process's memory, under version 1 or 2.
func memoryCgroupOf(pid int) (folder string) {
	for line := range strings.Lines(procFile(pid, "cgroup")) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); fields[1] {
		case "memory":
			return filepath.Join("/sys/fs/cgroup/memory", fields[2])
		case "":
			folder = filepath.Join("/sys/fs/cgroup", fields[2])
		}
	}
	return folder
}

// newMemoryLimit makes a cgroup inside parent, or inside this process's own, so that the limits there still hold.
func newMemoryLimit(parent string, bytes int64) (memoryLimit, error) {
	if parent == "" {
		parent = memoryCgroupOf(os.Getpid())
	}
	folder, err := os.MkdirTemp(parent, "flotilla-bench-")
	if err == nil {
		if err = setCgroup(folder, "memory.max", bytes); errors.Is(err, os.ErrNotExist) {
			err = setCgroup(folder, "memory.limit_in_bytes", bytes)
		}
		if err != nil {
			memoryLimit(folder).remove()
		}
	}
	if err != nil {
		return "", fmt.Errorf("-memory-mib needs a -cgroup that it may write, and whose children have the memory controller: %w", err)
	}
	return memoryLimit(folder), nil
}

func setCgroup(folder, name string, value int64) error {
	file, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strconv.FormatInt(value, 10))
	return errors.Join(err, file.Close())
}

// wrap returns a command line that runs under the limit from its first page on.
func (l memoryLimit) wrap(line []string) []string {
	return append([]string{"sh", "-c", `echo $$ > "$0/cgroup.procs" && exec "$@"`, string(l)}, line...)
}

// remove reports a node that did not fit, which its clients saw only as a broken connection.
func (l memoryLimit) remove() {
	for _, name := range []string{"memory.events", "memory.oom_control"} {
		if events, _ := os.ReadFile(filepath.Join(string(l), name)); killedForMemory.Match(events) {
			log.Print("the kernel killed a node for passing -memory-mib")
		}
	}
	if err := os.Remove(string(l)); err != nil {
		log.Print(err)
	}
}

// confine puts each running process under a limit of its own until release is called. The pages that it holds
// already stay charged where they were.
func (p processes) confine(parent string, bytes int64) (release func(), err error) {
	var undo []func()
	release = func() {
		for _, step := range undo {
			step()
		}
	}
	for _, pid := range p {
		home := memoryCgroupOf(pid)
		limit, err := newMemoryLimit(parent, bytes)
		if err == nil {
			undo = append(undo, func() {
				_ = setCgroup(home, "cgroup.procs", int64(pid)) // it may have ended, and remove reports one that is left
				limit.remove()
			})
			err = setCgroup(string(limit), "cgroup.procs", int64(pid))
		}
		if err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}
