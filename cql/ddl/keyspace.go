package ddl

import (
	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
)

func (c *change) createKeyspace(s *syntax.CreateKeyspace) error {
	if err := checkKeyspaceName(s.Keyspace); err != nil {
		return err
	}
	keyspace := &schema.Keyspace{Name: s.Keyspace, DurableWrites: true}
	replication, err := readKeyspaceProperties(keyspace, s.Properties)
	switch {
	case err != nil:
		return err
	case replication == nil:
		return cqlerr.Invalidf("A keyspace needs the option 'replication', such as %s", exampleReplication)
	case c.catalog.Keyspace(s.Keyspace) == nil:
	case s.IfNotExists:
		return nil
	default:
		return &cqlerr.Error{Code: cqlerr.AlreadyExists, Message: "Keyspace " + s.Keyspace + " already exists", Keyspace: s.Keyspace}
	}
	if err := c.setReplication(keyspace, replication); err != nil {
		return err
	}
	c.delta.Keyspaces = []*schema.Keyspace{keyspace}
	c.announce(schema.Created, schema.TargetKeyspace, s.Keyspace, "")
	return nil
}

func (c *change) alterKeyspace(s *syntax.AlterKeyspace) error {
	if _, err := c.keyspaceName(s.Keyspace); err != nil {
		return err
	}
	old := c.catalog.Keyspace(s.Keyspace)
	if old == nil {
		return missing(syntax.KeyspaceObject, s.Keyspace, "", s.IfExists)
	}
	keyspace := *old
	replication, err := readKeyspaceProperties(&keyspace, s.Properties)
	if err == nil && replication != nil {
		err = c.setReplication(&keyspace, replication)
	}
	if err != nil || keyspace.SameSettings(old) {
		return err
	}
	c.delta.Keyspaces = []*schema.Keyspace{&keyspace}
	if keyspace.Replicas != old.Replicas {
		for _, table := range old.Tables() {
			changed := *table
			changed.Replicas = keyspace.Replicas
			c.delta.PutTable(changed)
		}
	}
	c.announce(schema.Updated, schema.TargetKeyspace, s.Keyspace, "")
	return nil
}

// readKeyspaceProperties sets durable_writes, and returns the replication as typed, or nil.
func readKeyspaceProperties(keyspace *schema.Keyspace, properties []syntax.Property) (replication map[string]string, err error) {
	for _, property := range properties {
		switch property.Name {
		case "replication":
			replication, err = mapProperty(property)
		case "durable_writes":
			keyspace.DurableWrites, err = booleanProperty(property)
		default:
			err = cqlerr.Syntaxf("Unknown property '%s': a keyspace has replication and durable_writes", property.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return replication, nil
}
