package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// processes are the ids of a cluster's nodes. With none, CPU and memory read as zero.
type processes []int

func parseProcesses(list string) (processes, error) {
	var all processes
	for _, field := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }) {
		pid, err := strconv.Atoi(field)
		if err != nil || procFile(pid, "stat") == "" {
			return nil, fmt.Errorf("%q is not the id of a running process", field)
		}
		all = append(all, pid)
	}
	return all, nil
}

// procFile is empty for a process that has ended.
func procFile(pid int, name string) string {
	content, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return string(content)
}

// statField returns a number from /proc/PID/stat, counted from 1 as in proc(5).
func statField(pid, number int) int64 {
	const firstAfterName = 3
	stat := procFile(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if number-firstAfterName >= len(fields) {
		return 0
	}
	value, _ := strconv.ParseInt(fields[number-firstAfterName], 10, 64)
	return value
}

func (p processes) cpu() (total time.Duration) {
	const userField, systemField, tick = 14, 15, 10 * time.Millisecond
	for _, pid := range p {
		total += time.Duration(statField(pid, userField)+statField(pid, systemField)) * tick
	}
	return total
}

// memoryBytes returns what the fullest node holds. It leaves out mapped files, as those are the kernel's cache, which
// it takes back at will.
func (p processes) memoryBytes() (most int64) {
	for _, pid := range p {
		var kibibytes int64
		_, rest, _ := strings.Cut(procFile(pid, "status"), "RssAnon:")
		_, _ = fmt.Sscan(rest, &kibibytes)
		most = max(most, kibibytes<<10)
	}
	return most
}

// watchMemory samples memoryBytes until peak is called, which returns the highest.
func (p processes) watchMemory() (peak func() int64) {
	done, highest := make(chan struct{}), make(chan int64)
	go func() {
		for most, ticks := p.memoryBytes(), time.Tick(250*time.Millisecond); ; {
			select {
			case <-ticks:
				most = max(most, p.memoryBytes())
			case <-done:
				highest <- most
				return
			}
		}
	}()
	return func() int64 {
		close(done)
		return <-highest
	}
}

// kernelWorkers are the threads on which the kernel writes and syncs files for others. A container sees none.
func kernelWorkers() (workers processes) {
	const flagsField, workqueueWorker = 9, 0x20 // PF_WQ_WORKER
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && statField(pid, flagsField)&workqueueWorker != 0 {
			workers = append(workers, pid)
		}
	}
	return workers
}

// startServerClock returns a reading of the CPU that the nodes use from now on, with the kernel's workers.
func (p processes) startServerClock() (used func() time.Duration) {
	if len(p) == 0 {
		return p.cpu
	}
	before := map[int]time.Duration{}
	for _, pid := range append(kernelWorkers(), p...) {
		before[pid] = processes{pid}.cpu()
	}
	return func() (total time.Duration) {
		for _, pid := range append(kernelWorkers(), p...) {
			total += max(processes{pid}.cpu()-before[pid], 0)
		}
		return total
	}
}
