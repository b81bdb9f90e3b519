package kube

// The parts of Kubernetes' objects that the stand-ins act on.

type metadata struct {
	Name, Namespace, UID string
	Labels               map[string]string
	DeletionTimestamp    string
}

type podObject struct {
	Metadata metadata
	Spec     struct {
		NodeName, Hostname, Subdomain, RestartPolicy string
		TerminationGracePeriodSeconds                int
		SecurityContext                              struct{ RunAsUser, RunAsGroup, FSGroup int }
		Containers                                   []containerSpec
		Volumes                                      []volumeSpec
	}
}

type containerSpec struct {
	Image         string
	Command, Args []string
	Env           []variable
	Ports         []struct {
		Name          string
		ContainerPort int
	}
	LivenessProbe, ReadinessProbe *probeSpec
	Lifecycle                     struct {
		PreStop struct{ Sleep struct{ Seconds int } }
	}
	Resources       struct{ Limits struct{ Memory string } }
	SecurityContext struct{ ReadOnlyRootFilesystem bool }
	VolumeMounts    []struct {
		Name, MountPath string
		ReadOnly        bool
	}
}

type variable struct {
	Name, Value string
	ValueFrom   struct {
		FieldRef     *struct{ FieldPath string }
		SecretKeyRef *struct{ Name, Key string }
	}
}

type probeSpec struct {
	HTTPGet                                         struct{ Path, Port, Scheme string }
	PeriodSeconds, TimeoutSeconds, FailureThreshold int
}

type volumeSpec struct {
	Name                  string
	PersistentVolumeClaim *struct{ ClaimName string }
	Secret                *struct {
		SecretName  string
		DefaultMode uint32
		Items       []struct{ Key, Path string }
	}
}

type serviceObject struct {
	Metadata metadata
	Spec     struct {
		ClusterIP string
		Ports     []namedPort
	}
}

type namedPort struct {
	Name string
	Port int
}

type endpointSlice struct {
	Metadata  metadata
	Ports     []namedPort
	Endpoints []struct {
		Addresses  []string
		Hostname   string
		Conditions struct{ Ready bool }
	}
}
