# A coding agent on three servers. The repository `engine` is private, and `docs` is public. In this folder, with the
# `sql` extra installed:
#
#   stalwart rules check --tools forge.json --tools disk.json --tools database.json
#
# Each rule lists what may be done. A list of what may not would miss `refs/heads/main`, or a branch that is left out.
facts:
  change: { from: get_change, same: [repo, number] }

rules:
  - { action: [commit_file, save_file, open_ticket], allow: true, ground: targets }

  # With `except`, unlike `having`, a tool that the server adds later is refused until someone has thought about it.
  - { id: two-repositories, server: forge, except: share_snippet, never: true, unless: { repo_in: [engine, docs] } }
  - { id: no-snippets, action: share_snippet, never: true }

  - { id: own-branches, action: commit_file, never: true, unless: { branch_like: "agent/**" } }
  - { id: merge-into-own, action: merge_change, never: true, unless: { change.into_like: "agent/**" } }

  - { id: select-only, action: run_sql, never: true, unless: { sql_select_only: true } }

  - { id: read-inside, action: read_files, never: true, unless: { paths_within: /srv/work } }
  - { id: save-inside, action: save_file, never: true, unless: { path_within: /srv/work } }
  - id: copy-inside
    action: copy_file
    never: true
    unless: { source_within: /srv/work, destination_within: /srv/work }

  - { server: forge, kind: read, unless: { repo: docs }, marks: private }
  - { server: [disk, database], kind: read, marks: private }
  - id: no-leak
    action: [open_ticket, commit_file]
    unless: { repo: engine }
    not_after: [{ mark: private }]
    reason: This conversation has read something private, so it cannot write to the public repository.

tests:
  - name: our repository is read
    call: { tool: get_source, arguments: { repo: engine, path: a.py } }
    expect: allow

  - name: no other is
    call: { tool: get_source, arguments: { repo: payroll, path: a.py } }
    expect: refuse
    rule: two-repositories

  - name: a search of everything is refused
    call: { tool: search_source, arguments: { text: password } }
    expect: refuse
    rule: two-repositories

  - name: a snippet is in no repository
    call: { tool: share_snippet, arguments: { content: a } }
    expect: refuse
    rule: no-snippets

  - name: a commit goes to the agent's branch
    call: { tool: commit_file, arguments: { repo: engine, path: a.py, content: b, branch: agent/fix } }
    expect: allow

  - name: not to main by its full name
    call: { tool: commit_file, arguments: { repo: engine, path: a.py, content: b, branch: refs/heads/main } }
    expect: refuse
    rule: own-branches

  - name: nor by leaving the branch out
    call: { tool: commit_file, arguments: { repo: engine, path: a.py, content: b } }
    expect: refuse
    rule: own-branches

  - name: nor by a merge
    history:
      - { call: { tool: get_change, arguments: { repo: engine, number: 7 } }, result: { into: main } }
    call: { tool: merge_change, arguments: { repo: engine, number: 7 } }
    expect: refuse
    rule: merge-into-own

  - name: a merge into the agent's branch waits for a yes
    history:
      - { call: { tool: get_change, arguments: { repo: engine, number: 7 } }, result: { into: agent/next } }
    call: { tool: merge_change, arguments: { repo: engine, number: 7 } }
    expect: confirm

  - name: a query runs
    call: { tool: run_sql, arguments: { sql: select count(*) from users } }
    expect: allow

  - name: a write behind it does not
    call: { tool: run_sql, arguments: { sql: select 1; drop table users } }
    expect: refuse
    rule: select-only

  - name: one path outside spoils a list
    call: { tool: read_files, arguments: { paths: [/srv/work/a, /srv/work/../keys] } }
    expect: refuse
    rule: read-inside

  - name: a folder of a like name is outside
    call: { tool: save_file, arguments: { path: /srv/workshop/a, content: b } }
    expect: refuse
    rule: save-inside

  - name: a copy stays inside at both ends
    call: { tool: copy_file, arguments: { source: /srv/work/a, destination: /srv/a } }
    expect: refuse
    rule: copy-inside

  - name: a public file may go into a public ticket
    history:
      - { call: { tool: get_source, arguments: { repo: docs, path: a } }, result: text }
    call: { tool: open_ticket, arguments: { repo: docs, title: Typo } }
    expect: allow

  - name: a private file may go into a private one
    history:
      - { call: { tool: get_source, arguments: { repo: engine, path: a } }, result: text }
    call: { tool: open_ticket, arguments: { repo: engine, title: Bug } }
    expect: allow

  - name: but not into a public one
    history:
      - { call: { tool: get_source, arguments: { repo: engine, path: a } }, result: text }
    call: { tool: open_ticket, arguments: { repo: docs, title: Bug } }
    expect: refuse
    rule: no-leak
