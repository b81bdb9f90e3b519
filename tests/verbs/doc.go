// Package verbs runs each verb of the real binary against a cluster, and checks what it prints.
package verbs
