package kube

import (
	"strings"

	"go.uber.org/zap"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/queuefile"
	"github.com/berth/berth/queues"
)

const queuesName = "berth-queues"

// queueFile is one version of the ConfigMap berth-queues: a config or a fault.
type queueFile struct {
	uid    types.UID
	config *queues.Config
	fault  error
}

func queueFileKind(c clients, namespace string) kind[*v1.ConfigMap, queueFile] {
	return kind[*v1.ConfigMap, queueFile]{
		name:   "configmaps/" + queuesName,
		source: sourceOf(c.core.ConfigMaps(namespace), queuesName),
		read:   readQueueFile,
		set:    (*term).setQueues,
		remove: func(t *term, key types.NamespacedName, _ queueFile) {
			t.log.Info("The queues were deleted; each namespace gets an unlimited queue", zap.Stringer("configMap", key))
			t.engine.SetQueues(queues.Default())
		},
	}
}

func readQueueFile(configMap *v1.ConfigMap) queueFile {
	file := queueFile{uid: configMap.UID}
	var text []byte
	if text, file.fault = queuefile.FromConfigMap(configMap); file.fault == nil {
		file.config, file.fault = queues.Parse(text)
	}
	return file
}

func (t *term) setQueues(key types.NamespacedName, file queueFile) {
	about := subject{kind: "ConfigMap", key: key, uid: file.uid}
	log := t.log.With(zap.Stringer("configMap", key))
	if file.fault != nil {
		log.Error("Refused queues.yaml; the last good one stays in force", zap.Error(file.fault))
		t.queueEvents.record(about, note{warning: true, reason: "InvalidQueues", message: "refused, and the last good queues stay in force: " + file.fault.Error()})
		return
	}
	t.engine.SetQueues(file.config)
	log.Info("Loaded queues.yaml")
	t.queueEvents.record(about, note{reason: "QueuesLoaded", message: "these queues are in force"})
	if warnings := file.config.Warnings(); len(warnings) > 0 {
		log.Warn("Parts of queues.yaml have no effect", zap.Strings("warnings", warnings))
		t.queueEvents.record(about, note{warning: true, reason: "QueueWarnings", message: strings.Join(warnings, "; ")})
	}
}

// recoverQueues gives a new engine the queues that were in force before the
// present ConfigMap, which may be invalid.
func (t *term) recoverQueues(saved string) {
	restored := saved != ""
	if restored {
		if err := t.engine.RestoreQueues(saved); err != nil {
			t.log.Error("Cannot restore the last good queues", zap.String("configMap", stateName), zap.Error(err))
			restored = false
		}
	}
	file, exists := t.service.cluster.queueFile.records[types.NamespacedName{Namespace: t.service.options.Engine.Namespace, Name: queuesName}]
	if !exists || file.record.fault != nil && !restored {
		t.engine.SetQueues(queues.Default())
	}
}
