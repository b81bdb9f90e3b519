package native

import (
	"slices"

	"flotilla/cql/schema"
	"flotilla/frontend/access"
	"flotilla/frontend/cluster"
)

// eventKinds is a set of the kinds of event.
type eventKinds uint8

type eventKind uint8

const (
	topologyChange eventKind = iota
	statusChange
	schemaChange
)

var eventNames = []string{topologyChange: "TOPOLOGY_CHANGE", statusChange: "STATUS_CHANGE", schemaChange: "SCHEMA_CHANGE"}

func (d *decoder) eventKind() eventKinds {
	name := d.string()
	kind := slices.Index(eventNames, name)
	if kind < 0 {
		d.fail("Unknown kind of event %q: register for any of %v", name, eventNames)
		return 0
	}
	return 1 << kind
}

func (s *Server) subscribe(c *connection, kinds eventKinds) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.subscribers[c] |= kinds
}

func (s *Server) announceSchema(before, after *schema.Catalog) {
	for _, event := range schema.Events(before, after) {
		s.announce(schemaChange, appendSchemaChange(nil, event))
	}
}

func (s *Server) announceMember(event cluster.MemberEvent) {
	kind, change := topologyChange, "NEW_NODE"
	switch event.Kind {
	case cluster.Left:
		change = "REMOVED_NODE"
	case cluster.Up:
		kind, change = statusChange, "UP"
	case cluster.Down:
		kind, change = statusChange, "DOWN"
	}
	address := event.Member.CQL.Addr().Unmap().AsSlice()
	if len(address) == 0 {
		return
	}
	body := append(append(appendString(nil, change), byte(len(address))), address...)
	s.announce(kind, appendInt(body, int(event.Member.CQL.Port())))
}

func (s *Server) announce(kind eventKind, body []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for c, kinds := range s.subscribers {
		if kinds&(1<<kind) != 0 && c.session.User().Check(access.LoggedIn) == nil {
			c.out.send(0, 0, func(dst []byte) []byte {
				return append(appendString(beginReply(dst, c.version, 0, eventStream, opEvent), eventNames[kind]), body...)
			})
		}
	}
}
