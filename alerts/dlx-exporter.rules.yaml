# Rules for dlx-exporter. docs/alerts.md has the thresholds and a runbook section for each alert.
#
# Two habits keep every label, known or not, on the alerts:
# - Different metrics are joined within one exporter, `on (job, cluster, instance, ...)`.
# - Replicas are merged last, `without (instance, pod)`.
#
# Rules named instance:... are working steps. A group's rules run in order, and some rely on that.
groups:
  - name: dlx-exporter.arrivals
    # Prometheus's default of a minute would hold the pages up.
    interval: 15s
    rules:
      # A process that started, or first reached its broker, in the last 5 minutes.
      - record: instance:dlx_exporter:new
        expr: |2
            time() - process_start_time_seconds < 300 and on (job, cluster, instance) dlx_up
          or
            time() - process_start_time_seconds < 3600 and on (job, cluster, instance) dlx_up offset 5m == 0
            unless process_start_time_seconds == max_over_time(
              (process_start_time_seconds and on (job, cluster, instance) dlx_up == 1)[1h:15s] offset 5m)

      # These two stand in for increase(), which misses a series' first event and rounds a count up.
      - record: instance:dlx_dead_letters:increase5m
        expr: |2
            # All that a new process has counted is recent, and so is all of a counter that fell.
            dlx_dead_letters_total > 0 and on (job, cluster, instance) instance:dlx_exporter:new
          or
            (dlx_dead_letters_total > 0) < on (job, cluster, instance, vhost, queue, source_queue, reason) group_left ()
            max by (job, cluster, instance, vhost, queue, source_queue, reason) (dlx_dead_letters_total offset 5m)
          or
            # The rise from its value 5 minutes ago, under whatever labels it had then.
            max_over_time(dlx_dead_letters_total[5m]) - on (job, cluster, instance, vhost, queue, source_queue, reason) group_left () (
                max by (job, cluster, instance, vhost, queue, source_queue, reason) (dlx_dead_letters_total offset 5m)
              or
                # The exporter was up and lacked this series, so it began at 0.
                max by (job, cluster, instance, vhost, queue, source_queue, reason) (
                  0 * dlx_dead_letters_total and on (job, cluster, instance) dlx_up offset 5m == 1)
              or
                # The same two, from before a gap in the scrapes or the polls.
                max by (job, cluster, instance, vhost, queue, source_queue, reason) (last_over_time(dlx_dead_letters_total[1h] offset 5m))
              or
                max by (job, cluster, instance, vhost, queue, source_queue, reason) (
                  0 * dlx_dead_letters_total and on (job, cluster, instance) max_over_time(dlx_up[1h] offset 5m) == 1)
            ) > 0
          or
            # Prometheus has only just met this exporter.
            dlx_dead_letters_total - min_over_time(dlx_dead_letters_total[5m]) > 0

      - record: instance:dlx_retries_exhausted:increase5m
        expr: |2
            dlx_retries_exhausted_total > 0 and on (job, cluster, instance) instance:dlx_exporter:new
          or
            (dlx_retries_exhausted_total > 0) < on (job, cluster, instance, vhost, queue, source_queue) group_left ()
            max by (job, cluster, instance, vhost, queue, source_queue) (dlx_retries_exhausted_total offset 5m)
          or
            max_over_time(dlx_retries_exhausted_total[5m]) - on (job, cluster, instance, vhost, queue, source_queue) group_left () (
                max by (job, cluster, instance, vhost, queue, source_queue) (dlx_retries_exhausted_total offset 5m)
              or
                max by (job, cluster, instance, vhost, queue, source_queue) (
                  0 * dlx_retries_exhausted_total and on (job, cluster, instance) dlx_up offset 5m == 1)
              or
                max by (job, cluster, instance, vhost, queue, source_queue) (last_over_time(dlx_retries_exhausted_total[1h] offset 5m))
              or
                max by (job, cluster, instance, vhost, queue, source_queue) (
                  0 * dlx_retries_exhausted_total and on (job, cluster, instance) max_over_time(dlx_up[1h] offset 5m) == 1)
            ) > 0
          or
            dlx_retries_exhausted_total - min_over_time(dlx_retries_exhausted_total[5m]) > 0

      # The next three read this copy. A scrape that ended between them would otherwise be remembered before it was compared.
      - record: instance:dlx_queue_messages:seen
        expr: dlx_queue_messages{role="dead_letter"}

      # How far a queue grew while no exporter ran. It has a value once: when every process that
      # reports the queue is newer than all that did before. It reads the next two rules' past
      # values, so it must stay above them. A replacement pod may differ in node and template too.
      - record: instance:dlx_queue_messages:unwatched_rise
        expr: |
          instance:dlx_queue_messages:seen - ignoring (instance, pod, node, pod_template_hash) group_left ()
          last_over_time(dlx:queue_messages:max[6h]) > 0
          and ignoring (instance, pod, node, pod_template_hash) (
            min without (instance, pod, node, pod_template_hash) (
              0 * instance:dlx_queue_messages:seen + on (job, cluster, instance) group_left ()
              max by (job, cluster, instance) (process_start_time_seconds)
            ) > last_over_time(dlx:queue_watcher_start_time_seconds:max[6h]) + 1
          )

      - record: dlx:queue_messages:max
        expr: max without (instance, pod, node, pod_template_hash) (instance:dlx_queue_messages:seen)

      - record: dlx:queue_watcher_start_time_seconds:max
        expr: |
          max without (instance, pod, node, pod_template_hash) (
            0 * instance:dlx_queue_messages:seen + on (job, cluster, instance) group_left ()
            max by (job, cluster, instance) (process_start_time_seconds)
          )

      # That growth, less what the new process has counted: a tap may have held those messages.
      - record: instance:dlx_unwatched_dead_letters:increase5m
        expr: |
          label_replace(
            max without (role) (
                max_over_time(instance:dlx_queue_messages:unwatched_rise[5m]) - on (job, cluster, instance, vhost, queue) group_left ()
                sum by (job, cluster, instance, vhost, queue) (instance:dlx_dead_letters:increase5m)
              or
                max_over_time(instance:dlx_queue_messages:unwatched_rise[5m])
            ) > 0,
            "reason", "unknown", "", ""
          )

      - record: dlx:dead_letters:increase5m
        expr: |
          max without (instance, pod) (
              instance:dlx_unwatched_dead_letters:increase5m + instance:dlx_dead_letters:increase5m
            or
              instance:dlx_unwatched_dead_letters:increase5m or instance:dlx_dead_letters:increase5m or 0 * dlx_dead_letters_total
          )

      - record: dlx:retries_exhausted:increase5m
        expr: max without (instance, pod) (instance:dlx_retries_exhausted:increase5m or 0 * dlx_retries_exhausted_total)

      # The threshold of each series that rose. What passes through a delay queue is not dead yet, and gets none.
      - record: dlx:dead_letters:threshold
        expr: |
          max without (instance, pod) (
            (
                0 * (instance:dlx_unwatched_dead_letters:increase5m or instance:dlx_dead_letters:increase5m)
                + on (job, cluster, instance, vhost, queue) group_left ()
                max by (job, cluster, instance, vhost, queue) (last_over_time(dlx_alert_threshold{alert="arrived"}[5m]))
              or
                0 * (instance:dlx_unwatched_dead_letters:increase5m or instance:dlx_dead_letters:increase5m)
            )
            unless on (job, cluster, instance, vhost, queue) last_over_time(dlx_queue_info{role="delay"}[5m])
          )

      - record: dlx:retries_exhausted:threshold
        expr: |
          max without (instance, pod) (
              0 * instance:dlx_retries_exhausted:increase5m + on (job, cluster, instance, vhost, queue) group_left ()
              max by (job, cluster, instance, vhost, queue) (last_over_time(dlx_alert_threshold{alert="exhausted"}[5m]))
            or
              0 * instance:dlx_retries_exhausted:increase5m
          )

      - alert: DLXRetriesExhausted
        expr: dlx:retries_exhausted:increase5m > dlx:retries_exhausted:threshold
        labels:
          severity: '{{ or $labels.severity "critical" }}'
        annotations:
          # The counter has no reason label, so the reasons come from the arrivals of that source.
          summary: >-
            Messages from {{ or $labels.source_queue "an unknown source" }} exhausted their retries
            and reached {{ $labels.queue }} in vhost {{ $labels.vhost }}
            {{- $own := printf "source_queue=%q" $labels.source_queue }}
            {{- range $name, $is := $labels }}{{ if ne $name "__name__" }}{{ $own = printf "%s,%s=%q" $own $name $is }}{{ end }}{{ end }}
            {{- range printf "group by (reason) (dlx:dead_letters:increase5m{%s,reason!='unknown'} > 0)" $own | query | sortByLabel "reason" }} ({{ .Labels.reason }}){{ end }}
          description: About {{ $value }} in the last 5 minutes.
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

      - alert: DLXDeadLettersArrived
        expr: dlx:dead_letters:increase5m > dlx:dead_letters:threshold
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            Dead letters {{ with $labels.source_queue }}from {{ . }} {{ end }}reached {{ $labels.queue }} in vhost {{ $labels.vhost }}
            ({{ if eq $labels.reason "unknown" }}reason unknown{{ else }}{{ $labels.reason }}{{ end }})
          description: At least {{ $value }} were noticed in the last 5 minutes.
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived

      # An estimate is born with its first value. It began at 0 if its exporter has been scraped without it.
      - record: dlx:inferred_dead_letters:increase5m
        expr: |
          max without (instance, pod) (
              dlx_inferred_dead_letters_total and on (job, cluster, instance) instance:dlx_exporter:new
            or
              dlx_inferred_dead_letters_total < on (job, cluster, instance, vhost, queue, source_queue, reason) group_left ()
              max by (job, cluster, instance, vhost, queue, source_queue, reason) (dlx_inferred_dead_letters_total offset 5m)
            or
              dlx_inferred_dead_letters_total - on (job, cluster, instance, vhost, queue, source_queue, reason) group_left () (
                  max by (job, cluster, instance, vhost, queue, source_queue, reason) (last_over_time(dlx_inferred_dead_letters_total[1h] offset 5m))
                or
                  max by (job, cluster, instance, vhost, queue, source_queue, reason) (
                    0 * (max by (job, cluster, instance, vhost, queue, source_queue, reason) (count_over_time(dlx_inferred_dead_letters_total[1h])) < on (job, cluster, instance) group_left ()
                    max by (job, cluster, instance) (count_over_time(dlx_up[1h])))
                  )
                or
                  min by (job, cluster, instance, vhost, queue, source_queue, reason) (min_over_time(dlx_inferred_dead_letters_total[5m]))
              )
          ) > 0

      - record: dlx:lost_messages:increase5m
        expr: |
          max without (instance, pod) (
              dlx_lost_messages_total and on (job, cluster, instance) instance:dlx_exporter:new
            or
              dlx_lost_messages_total < on (job, cluster, instance, vhost, queue, reason) group_left ()
              max by (job, cluster, instance, vhost, queue, reason) (dlx_lost_messages_total offset 5m)
            or
              dlx_lost_messages_total - on (job, cluster, instance, vhost, queue, reason) group_left () (
                  max by (job, cluster, instance, vhost, queue, reason) (last_over_time(dlx_lost_messages_total[1h] offset 5m))
                or
                  max by (job, cluster, instance, vhost, queue, reason) (
                    0 * (max by (job, cluster, instance, vhost, queue, reason) (count_over_time(dlx_lost_messages_total[1h])) < on (job, cluster, instance) group_left ()
                    max by (job, cluster, instance) (count_over_time(dlx_up[1h])))
                  )
                or
                  min by (job, cluster, instance, vhost, queue, reason) (min_over_time(dlx_lost_messages_total[5m]))
              )
          ) > 0

      - alert: DLXRetriesExhausted
        expr: |
          max without (reason) (dlx:inferred_dead_letters:increase5m{reason="delivery_limit"})
          unless ignoring (reason) dlx:inferred_dead_letters:increase5m{reason="delivery_limit"} <= on (job, cluster, vhost, queue) group_left ()
          max by (job, cluster, vhost, queue) (last_over_time(dlx_alert_threshold{alert="exhausted"}[5m]))
        labels:
          severity: '{{ or $labels.severity "critical" }}'
          evidence: inferred
        annotations:
          summary: >-
            Inferred: messages from {{ or $labels.source_queue "an unknown source" }} were count-maxed at a delivery limit
            {{- with $labels.queue }} and reached {{ . }}{{ end }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }}
          description: >-
            About {{ $value }} in the last 5 minutes.
            {{- $own := printf "estimate='inferred',vhost=%q,queue=%q,source_queue=%q,reason=%q,job=%q,cluster=%q" $labels.vhost $labels.queue $labels.source_queue "delivery_limit" $labels.job $labels.cluster }}
            {{- range $i, $e := printf "max by (figure) (dlx_estimate_evidence{%s})" $own | query | sortByLabel "figure" }}{{ if $i }};{{ else }} Evidence:{{ end }}
            {{ if eq .Labels.figure "counted" }}the broker counted {{ .Value }}
            {{- else if eq .Labels.figure "arrived" }}{{ $labels.queue }} grew by {{ .Value }}
            {{- else if eq .Labels.figure "left" }}{{ .Value }} left {{ $labels.source_queue }} unacknowledged
            {{- else }}it redelivered {{ .Value }}{{ end }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

      - alert: DLXDeadLettersArrived
        # For a queue that is emptied in a way that leaves no trace.
        expr: |
          dlx:inferred_dead_letters:increase5m{queue!=""}
          unless on (job, cluster, vhost, queue) max_over_time(dlx:dead_letters:increase5m[5m]) > 0
          unless dlx:inferred_dead_letters:increase5m <= on (job, cluster, vhost, queue) group_left ()
          max by (job, cluster, vhost, queue) (last_over_time(dlx_alert_threshold{alert="arrived"}[5m]))
        # The queue's own figures may come a poll later.
        for: 30s
        labels:
          severity: '{{ or $labels.severity "warning" }}'
          evidence: inferred
        annotations:
          summary: >-
            Inferred: dead letters {{ with $labels.source_queue }}from {{ . }} {{ end }}reached {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.reason }})
          description: About {{ $value }} in the last 5 minutes. The queue's own figures do not show them.
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived

      - alert: DLXMessagesLost
        expr: dlx:lost_messages:increase5m
        labels:
          severity: '{{ or $labels.severity "critical" }}'
          evidence: inferred
        annotations:
          summary: >-
            Inferred: messages died in {{ or $labels.queue "an unknown queue" }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }}
            and reached no other ({{ $labels.reason }})
          description: >-
            About {{ $value }} were lost in the last 5 minutes.
            {{- $own := printf "estimate='lost',vhost=%q,queue=%q,source_queue=%q,reason=%q,job=%q,cluster=%q" $labels.vhost $labels.queue $labels.source_queue $labels.reason $labels.job $labels.cluster }}
            {{- range $i, $e := printf "max by (figure) (dlx_estimate_evidence{%s})" $own | query | sortByLabel "figure" }}{{ if $i }};{{ else }} Evidence:{{ end }}
            {{ if eq .Labels.figure "counted" }}the broker counted {{ .Value }}
            {{- else if eq .Labels.figure "arrived" }}{{ $labels.queue }} grew by {{ .Value }}
            {{- else if eq .Labels.figure "left" }}{{ .Value }} left {{ $labels.queue }} unacknowledged
            {{- else }}it redelivered {{ .Value }}{{ end }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxmessageslost

  - name: dlx-exporter.dead-letters
    rules:
      - alert: DLXRequeueLoop
        expr: max without (instance, pod) (dlx_requeue_loop) == 1
        # A consumer that retries a batch looks the same for a while.
        for: 5m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
          evidence: inferred
        annotations:
          summary: 'Inferred: {{ $labels.queue }} in vhost {{ $labels.vhost }} delivers the same messages again and again, and they never leave'
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxrequeueloop

      - alert: DLXDeadLettersLost
        # This metric has a severity label of its own, so the configured one comes as alert_severity.
        expr: |
          max without (instance, pod, alert_severity) (
            label_replace(dlx_route_problem{severity="loss"}, "severity", "$1", "alert_severity", "(.*)")
          ) == 1
        # Two topology refreshes, so that a deployment caught halfway does not page.
        for: 5m
        labels:
          severity: '{{ or $labels.severity "critical" }}'
        annotations:
          summary: The broker drops dead letters from {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.problem }})
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadletterslost

      - alert: DLXDeadLettersBlocked
        # resets() counts falls. A busy source always has a few in flight, but their number falls too.
        expr: max without (instance, pod) (dlx_pending_dead_letters > 0 unless resets(dlx_pending_dead_letters[5m]) > 0)
        for: 10m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} holds {{ $value }} dead letters that it cannot hand over'
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersblocked

      # Only for dead-letter queues that have an hour of history to compare with.
      - record: dlx:dead_letters:rate5m
        expr: |
          max without (instance, pod) (
            rate(dlx_dead_letters_total[5m]) > 0
            and on (job, cluster, instance, vhost, queue) (
              dlx_queue_info{role="dead_letter"} and ignoring (instance, pod, type) dlx_queue_info offset 1h
            )
          )

      # The rate of the hour that ended 15 minutes ago. A series younger than that may be an old one
      # with a new label, so it is compared with any of the same queue, source and reason.
      - record: dlx:dead_letters:usual_rate
        expr: |2
            max without (instance, pod) (rate(dlx_dead_letters_total[1h] offset 15m))
            and dlx:dead_letters:rate5m
            and ignoring (instance, pod) dlx_dead_letters_total offset 75m
          or
            0 * dlx:dead_letters:rate5m + on (job, cluster, vhost, queue, source_queue, reason) group_left ()
            max by (job, cluster, vhost, queue, source_queue, reason) (rate(dlx_dead_letters_total[1h] offset 15m))
          or
            0 * dlx:dead_letters:rate5m

      - alert: DLXDeadLetterSurge
        expr: dlx:dead_letters:rate5m > clamp_min(5 * dlx:dead_letters:usual_rate, 0.2)
        for: 5m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            Dead letters from {{ or $labels.source_queue "an unknown source" }} are surging into
            {{ $labels.queue }} in vhost {{ $labels.vhost }} ({{ $labels.reason }})
          description: '{{ humanize $value }} a second, over 5 times the rate of the hour before.'
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersurge

  # Reading a stream removes nothing from it, so its length and age are no backlog.
  # Summaries look up the commonest cause: as labels, a change of leader would restart the alert.
  - name: dlx-exporter.backlog
    rules:
      - alert: DLXQueueGrowing
        expr: |
          max without (instance, pod, role) (
            dlx_queue_messages{role="dead_letter"} > dlx_queue_messages offset 15m
            and on (job, cluster, instance, vhost, queue) time() - dlx_queue_last_drain_timestamp_seconds > 15 * 60
            unless on (job, cluster, instance, vhost, queue) dlx_queue_info{type="stream"}
          )
        for: 30m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            {{ $labels.queue }} in vhost {{ $labels.vhost }} has grown to {{ $value }} dead letters and nobody drains it
            {{- $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
            {{- range printf "topk(1, dlx_sample_messages{queue=%q} > 0 and on (job, cluster, instance, vhost, queue) dlx_queue_messages{%s})" $labels.queue $own | query -}}
            ; commonest cause: {{ .Labels.reason }}, from {{ or .Labels.source_queue "an unknown source" }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuegrowing

      - record: instance:dlx_oldest_dead_letter:age_seconds
        # An unread queue that loses no messages has held its oldest since it last fell.
        expr: |
          (
              time() - dlx_sample_oldest_death_timestamp_seconds
            or
              max without (role) (time() - dlx_queue_last_drain_timestamp_seconds{role="dead_letter"})
              unless on (job, cluster, instance, vhost, queue) (
                dlx_sample_status{status=~"ok|draining"} or dlx_queue_consumers > 0 or dlx_queue_ttl_seconds or dlx_queue_messages >= dlx_queue_max_messages
              )
          )
          and on (job, cluster, instance, vhost, queue) dlx_queue_messages > 0
          unless on (job, cluster, instance, vhost, queue) dlx_queue_info{type="stream"}

      - alert: DLXDeadLettersOld
        expr: |
          max without (instance, pod) (
            instance:dlx_oldest_dead_letter:age_seconds > on (job, cluster, instance, vhost, queue) group_left () (
                max by (job, cluster, instance, vhost, queue) (dlx_alert_threshold{alert="max_age_seconds"})
              or
                24 * 3600 * group by (job, cluster, instance, vhost, queue) (instance:dlx_oldest_dead_letter:age_seconds)
            )
          )
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            {{ $labels.queue }} in vhost {{ $labels.vhost }} holds a message that died at least {{ humanizeDuration $value }} ago
            {{- $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
            {{- range printf "topk(1, dlx_sample_messages{queue=%q} > 0 and on (job, cluster, instance, vhost, queue) dlx_queue_messages{%s})" $labels.queue $own | query -}}
            ; commonest cause: {{ .Labels.reason }}, from {{ or .Labels.source_queue "an unknown source" }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersold

      - alert: DLXQueueNearLimit
        expr: |
          max without (instance, pod, role) (
            dlx_queue_messages{role="dead_letter"} / on (job, cluster, instance, vhost, queue) group_left ()
            max by (job, cluster, instance, vhost, queue) (dlx_queue_max_messages)
            unless on (job, cluster, instance, vhost, queue) dlx_queue_info{type="stream"}
          ) > 0.8
        for: 5m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            {{ $labels.queue }} in vhost {{ $labels.vhost }} is at {{ humanizePercentage $value }} of its length limit
            {{- $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
            {{- range printf "topk(1, dlx_sample_messages{queue=%q} > 0 and on (job, cluster, instance, vhost, queue) dlx_queue_messages{%s})" $labels.queue $own | query -}}
            ; commonest cause: {{ .Labels.reason }}, from {{ or .Labels.source_queue "an unknown source" }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearlimit

      - alert: DLXQueueNearTTL
        expr: |
          max without (instance, pod) (
            instance:dlx_oldest_dead_letter:age_seconds / on (job, cluster, instance, vhost, queue) group_left ()
            max by (job, cluster, instance, vhost, queue) (dlx_queue_ttl_seconds{role="dead_letter"})
          ) > 0.8
        for: 5m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            The oldest message of {{ $labels.queue }} in vhost {{ $labels.vhost }} has used {{ humanizePercentage $value }} of the queue's TTL
            {{- $own := "" }}{{ range $name, $is := $labels }}{{ $own = printf "%s%s=%q," $own $name $is }}{{ end }}
            {{- range printf "topk(1, dlx_sample_messages{queue=%q} > 0 and on (job, cluster, instance, vhost, queue) dlx_queue_messages{%s})" $labels.queue $own | query -}}
            ; commonest cause: {{ .Labels.reason }}, from {{ or .Labels.source_queue "an unknown source" }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearttl

      - alert: DLXDelayQueueStalled
        # It must be growing: under even traffic a healthy tier's depth is flat and never seen to fall.
        expr: |
          max without (instance, pod, role) (
            dlx_queue_messages{role="delay"} > dlx_queue_messages offset 15m
            and on (job, cluster, instance, vhost, queue) (
              time() - dlx_queue_last_drain_timestamp_seconds > on (job, cluster, instance, vhost, queue) group_left () (
                  2 * max by (job, cluster, instance, vhost, queue) (dlx_queue_ttl_seconds) + 15 * 60
                or
                  3600 * group by (job, cluster, instance, vhost, queue) (dlx_queue_messages{role="delay"})
              )
            )
          )
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: Delay queue {{ $labels.queue }} in vhost {{ $labels.vhost }} has grown to {{ $value }} messages and is not seen to release any
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdelayqueuestalled

      - alert: DLXDelayQueueStalled
        # A quorum queue's own delayed retry, which has not been seen to release a message.
        expr: |
          max without (instance, pod) (
            dlx_queue_delayed_messages > 0 and dlx_queue_delayed_messages offset 1h > 0 unless resets(dlx_queue_delayed_messages[1h]) > 0
          )
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
          kind: delayed_retry
        annotations:
          summary: '{{ $labels.queue }} in vhost {{ $labels.vhost }} has {{ $value }} messages waiting for a delayed retry, and is not seen to release any'
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdelayqueuestalled

  # While one of these fires, the silence of the others means less, or nothing.
  - name: dlx-exporter.visibility
    rules:
      # Queues with dead letters whose causes are unknown. The status says why.
      - record: dlx:queue:blind
        expr: |
          max without (instance, pod) (
              (
                  # It cannot be read.
                  dlx_sample_status{status!~"ok|from_tap|disabled|draining"}
                or
                  # Its tap has seen none of what it holds.
                  dlx_sample_status{status="from_tap"} and on (job, cluster, instance, vhost, queue) dlx_sample_coverage_ratio == 0
                or
                  # New messages lie beyond the sample.
                  dlx_sample_status{status="ok"} and on (job, cluster, instance, vhost, queue) dlx_counting_info{method=~"depth|none"}
              )
              and on (job, cluster, instance, vhost, queue) dlx_queue_messages > 0
            or
              # Somebody takes its messages before they are seen.
              dlx_sample_status{status!~"ok|from_tap|disabled"}
              and on (job, cluster, instance, vhost, queue) dlx_counting_info{method="depth"}
              and on (job, cluster, instance, vhost, queue) increase(dlx_dead_letters_total{reason="unknown"}[1h]) > 0
          )

      - alert: DLXQueueBlind
        expr: dlx:queue:blind == 1
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: >-
            The causes of dead letters in {{ $labels.queue }} in vhost {{ $labels.vhost }} are unknown
            ({{ if eq $labels.status "ok" }}only part of it is sampled
            {{- else if eq $labels.status "from_tap" }}they came before its tap
            {{- else }}not read: {{ $labels.status }}{{ end }})
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind

      - alert: DLXTapFailing
        # The statuses left out describe the queue and its routes, and no repair of the tap changes them.
        expr: |
          max without (instance, pod) (dlx_tap_status{status!~"ok|default_exchange|exchange_type|direct_publishes|queue_full|self_loop|standby"})
          unless ignoring (instance, pod, status) dlx_tap_status{status="ok"}
        for: 15m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: The tap of {{ $labels.queue }} in vhost {{ $labels.vhost }} does not work ({{ $labels.status }})
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxtapfailing

      - alert: DLXStreamLagging
        expr: min without (instance, pod) (dlx_stream_lag_entries) > 1000
        for: 10m
        labels:
          severity: '{{ or $labels.severity "warning" }}'
        annotations:
          summary: The exporter is {{ $value }} dead letters behind on {{ $labels.queue }} in vhost {{ $labels.vhost }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxstreamlagging

      - alert: DLXVhostNotVisible
        expr: max without (instance, pod) (dlx_vhost_visible or dlx_vhosts_selected) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.vhost }}The exporter's user has no permission on vhost {{ . }}
            {{- else }}The exporter's vhost filter matches nothing{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxvhostnotvisible

      - alert: DLXLimitExceeded
        expr: max without (instance, pod) (dlx_limit_exceeded) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The exporter of job {{ $labels.job }} is over its limit on {{ $labels.limit }}, and leaves something out
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxlimitexceeded

      - alert: DLXConfigReloadFailed
        expr: min without (instance, pod) (dlx_config_last_reload_successful) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The exporter of job {{ $labels.job }} refused its new configuration, and still uses the old one
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxconfigreloadfailed

      # Exporters of one job may each watch some vhosts. This keeps the vhosts of one that has stopped
      # polling, for a day or until another reports them.
      - record: instance:dlx_vhost:last_seen_timestamp_seconds
        expr: |2
            0 * dlx_vhost_visible + time()
          or
            instance:dlx_vhost:last_seen_timestamp_seconds > time() - 24 * 3600
            unless on (job, cluster, instance) dlx_up == 1
            unless ignoring (instance, pod, node, pod_template_hash) dlx_vhost_visible

      # In these three, the first clause is for a whole job, and the second for the vhosts of one exporter.
      - alert: DLXBrokerUnreachable
        expr: |2
            max without (instance, pod) (dlx_up) == 0
          or ignoring (vhost)
            group without (instance, pod) (instance:dlx_vhost:last_seen_timestamp_seconds and on (job, cluster, instance) dlx_up == 0)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The exporter of job {{ $labels.job }}{{ with $labels.vhost }} for vhost {{ . }}{{ end }} cannot poll RabbitMQ
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable

      - alert: DLXExporterStale
        expr: |2
            min without (instance, pod) (time() - dlx_poll_last_success_timestamp_seconds and on (job, cluster, instance) dlx_up == 1) > 5 * 60
          or ignoring (vhost)
            min without (instance, pod) (
              0 * dlx_vhost_visible + on (job, cluster, instance) group_left ()
              max by (job, cluster, instance) (time() - dlx_poll_last_success_timestamp_seconds)
            ) > 5 * 60
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            The exporter of job {{ $labels.job }}{{ with $labels.vhost }} for vhost {{ . }}{{ end }}
            serves figures that are {{ humanizeDuration $value }} old
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterstale

      - alert: DLXExporterDown
        # Unlike `up == 0`, this needs no job name and notices a target that left service discovery.
        expr: |2
            group without (instance, pod, node, pod_template_hash) (last_over_time(dlx_up[1d]))
            unless group without (instance, pod, node, pod_template_hash) (dlx_up)
          or ignoring (vhost)
            group without (instance, pod, node, pod_template_hash) (
              instance:dlx_vhost:last_seen_timestamp_seconds unless on (job, cluster, instance) dlx_up
            )
            unless ignoring (vhost) max without (instance, pod, node, pod_template_hash) (dlx_up) == 0
          or on ()
            absent(dlx_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            Prometheus gets no metrics from {{ with $labels.job }}the exporter of job {{ . }}{{ else }}any dlx-exporter{{ end }}
            {{- with $labels.vhost }} for vhost {{ . }}{{ end }}
          runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown
