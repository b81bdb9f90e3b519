package raftgroup

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
)

// listMachine appends each command to a list. It outlives its host, so that durable stands for its file.
type listMachine struct {
	mu            sync.Mutex
	live, durable listState
	installs      int
}

type listState struct {
	Position Position
	Commands []string
}

func (m *listMachine) Apply(entry *Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry.Index <= m.live.Position.Index() {
		panic("an entry was applied twice")
	}
	m.live.Position = entry.Position
	for i, command := range entry.Commands {
		m.live.Commands = append(m.live.Commands, string(command))
		entry.Results[i] = entry.Index
	}
}

func (m *listMachine) Durable() Position {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.durable.Position
}

func (m *listMachine) Flush() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.durable = listState{m.live.Position, slices.Clip(m.live.Commands)}
	return nil
}

func (m *listMachine) OpenSnapshot() (Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, err := json.Marshal(m.durable)
	return listSnapshot{bytes.NewReader(data), m.durable.Position}, err
}

func (m *listMachine) Stage(path string, snapshot io.Reader) error {
	data, err := io.ReadAll(snapshot)
	return errors.Join(err, os.WriteFile(path, data, 0o600))
}

func (m *listMachine) Install(path string) error {
	var state listState
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.live, m.durable = state, listState{state.Position, slices.Clip(state.Commands)}
	m.installs++
	return err
}

// restart forgets what was not flushed.
func (m *listMachine) restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.live = m.durable
}

func (m *listMachine) commands() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clip(m.live.Commands)
}

func (m *listMachine) installCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.installs
}

type listSnapshot struct {
	*bytes.Reader
	position Position
}

func (s listSnapshot) Position() Position { return s.position }
func (s listSnapshot) Close() error       { return nil }
