package shelf

import (
	"maps"
	"strings"

	"flotilla/cql/schema"
)

// addRoles creates the source's roles that are missing. One that exists keeps its password and its powers, so that
// nobody is locked out, and gains only its grants on what has just come back.
func (r *reviver) addRoles(next *schema.Catalog) *schema.Delta {
	delta := amend(next)
	exists := func(resource schema.Resource) bool {
		keyspace, _, _ := strings.Cut(strings.TrimPrefix(string(resource), string(schema.KeyspaceResource(""))), "/")
		return next.Has(resource) || r.source.Has(resource) || schema.IsSystemKeyspace(keyspace)
	}
	var kept []string
	for _, saved := range r.source.Roles() {
		role := saved.Clone()
		maps.DeleteFunc(role.Grants, func(resource schema.Resource, _ schema.Permissions) bool { return !exists(resource) })
		if present := next.Role(saved.Name); present == nil {
			role.Created, r.Roles = next.Version, append(r.Roles, role.Name)
		} else {
			grants := role.Grants
			role = present.Clone()
			for resource, permissions := range grants {
				if !r.before.Has(resource) && (next.Has(resource) || r.source.Has(resource)) {
					role.Grants[resource] |= permissions
				}
			}
			if saved.Hash != "" && saved.Hash != present.Hash {
				kept = append(kept, role.Name)
			}
		}
		delta.Roles = append(delta.Roles, role)
	}
	if len(kept) > 0 {
		r.note("These roles exist, and keep their present passwords and memberships: %s.", strings.Join(kept, ", "))
	}
	if len(r.Roles) > 0 && !r.before.HasRoles() {
		r.note("The cluster now requires a login, with the passwords from the backup.")
	}
	return delta
}
