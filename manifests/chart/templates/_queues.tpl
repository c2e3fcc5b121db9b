{{/*
The text of queues.yaml, as JSON. berth drain edits the live text, so an edited
text is kept for as long as the value stays the same. A new value replaces it,
unless that would reopen a draining queue.
*/}}
{{- define "berth.queuesText" -}}
{{- $text := .Values.queues }}
{{- $configMap := lookup "v1" "ConfigMap" .Release.Namespace "berth-queues" }}
{{- $live := dig "data" "queues.yaml" "" $configMap }}
{{- $installed := dig "metadata" "annotations" "berth.dev/queues-checksum" "" $configMap }}
{{- $edited := and $installed (ne $installed (sha256sum $live)) }}
{{- /* The first release stored no checksum. */}}
{{- range dig "metadata" "managedFields" list $configMap }}
  {{- $edited = or $edited (and (not $installed) (eq .manager "berth")) }}
{{- end }}
{{- if and $live $edited }}
  {{- if eq $installed (sha256sum $text) }}
    {{- $text = $live }}
  {{- else }}
    {{- include "berth.refuseToReopenQueues" (list (fromYaml $live) (fromYaml $text)) }}
  {{- end }}
{{- end }}
{{- toJson $text }}
{{- end }}

{{/* Takes the live file and the new one. A queue that the new one leaves out goes on draining. */}}
{{- define "berth.refuseToReopenQueues" -}}
{{- $before := dict }}
{{- $after := dict }}
{{- range (first .).partitions }}{{ include "berth.collectDraining" (list $before .queues "" false) }}{{ end }}
{{- range (last .).partitions }}{{ include "berth.collectDraining" (list $after .queues "" false) }}{{ end }}
{{- $unreadable := (last .).Error }}
{{- range $path, $draining := $before }}
  {{- if and $draining $unreadable }}
    {{- fail (printf "queue %s is draining, and the new value of queues is not valid YAML: %s" $path $unreadable) }}
  {{- else if and $draining (hasKey $after $path) (not (get $after $path)) }}
    {{- fail (printf "queue %[1]s is draining, and the new value of queues would reopen it: give it the property \"berth.dev/state: draining\" there, or run \"berth resume %[1]s\" first" $path) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a map to fill with whether each path drains, a list of queues, their parent's path, and whether that drains. */}}
{{- define "berth.collectDraining" -}}
{{- range index . 1 }}
  {{- $name := toString .name | lower }}
  {{- /* A file may leave out the root queue. */}}
  {{- $path := ternary "root" (printf "%s.%s" (index $ 2 | default "root") $name) (and (not (index $ 2)) (eq $name "root")) }}
  {{- $state := get (.properties | default dict) "berth.dev/state" | toString | trim | lower }}
  {{- $draining := or (index $ 3) (eq $state "draining") }}
  {{- $_ := set (first $) $path $draining }}
  {{- include "berth.collectDraining" (list (first $) .queues $path $draining) }}
{{- end }}
{{- end }}
