package ddl

import (
	"regexp"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
)

// The first two are Cassandra's, so that a schema made here can be restored there. The last bounds the names of
// columns, types and fields, which travel with every result.
const (
	maxKeyspaceNameBytes = 48
	maxTableNameBytes    = 222
	maxNameBytes         = 1024
)

var wordCharacters = regexp.MustCompile(`^\w+$`)

// CheckNames refuses a keyspace's name that CREATE would, and a table's too if hasTable is set.
func CheckNames(keyspace, table string, hasTable bool) error {
	if err := checkKeyspaceName(keyspace); err != nil || !hasTable {
		return err
	}
	return checkTableName(table)
}

func checkKeyspaceName(name string) error {
	if !wordCharacters.MatchString(name) || len(name) > maxKeyspaceNameBytes {
		return cqlerr.Invalidf("Keyspace name %.100q is not valid: use 1 to %d letters, digits and underscores", name, maxKeyspaceNameBytes)
	}
	if schema.IsSystemKeyspace(name) {
		return cqlerr.Invalidf("%s is a system keyspace, and is not user-modifiable: choose another name", name)
	}
	return nil
}

func checkTableName(name string) error {
	if !wordCharacters.MatchString(name) || len(name) > maxTableNameBytes {
		return cqlerr.Configf("Table name %.300q is not valid: use 1 to %d letters, digits and underscores", name, maxTableNameBytes)
	}
	return nil
}

func checkNameLength(name string) error {
	if len(name) > maxNameBytes {
		return cqlerr.Invalidf("The name that begins %.40q has %d bytes, and the limit is %d", name, len(name), maxNameBytes)
	}
	return nil
}
