site_name: argi-actions
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, search.suggest]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
exclude_docs: |
  *.py
  __pycache__/
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - meta
  - search:
      separator: '[\s\-.,:;=()\[\]"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            extensions: [griffe_sphinx, docs/reference/api/extension.py]
            filters: public
            group_by_category: false
            line_length: 80
            inherited_members: true
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - coming-from-other-frameworks.md
  - Build:
      - guides/declare-actions.md
      - guides/ask-for-a-missing-value.md
      - guides/require-approval.md
      - guides/choose-a-model.md
      - guides/look-up-data.md
      - guides/limit-spending.md
      - guides/recover-from-failures.md
      - guides/use-the-terminal.md
      - guides/test-your-app.md
  - Ship:
      - guides/use-in-a-backend.md
      - guides/front-ends.md
      - guides/stream.md
      - guides/deploy.md
      - guides/monitor-runs.md
      - guides/studio.md
      - guides/protect-personal-data.md
  - Go further:
      - guides/improve-plans.md
      - guides/remember.md
      - guides/support-languages.md
      - guides/attachments.md
      - guides/query-a-database.md
      - guides/connect-other-systems.md
      - guides/run-an-agent.md
      - guides/extend.md
  - Understand:
      - concepts/plans.md
      - concepts/runs.md
      - concepts/guarantees.md
      - concepts/glossary.md
      - concepts/architecture.md
      - benchmarks.md
  - Reference:
      - reference/errors.md
      - reference/command.md
      - reference/limits.md
      - reference/formats.md
      - reference/programs.md
      - reference/providers.md
      - API:
          - reference/api/index.md
          - reference/api/tools.md
          - reference/api/planning.md
          - reference/api/execution.md
          - reference/api/storage.md
          - reference/api/chat.md
          - reference/api/conversation.md
          - reference/api/agents.md
          - reference/api/sql.md
          - reference/api/adapters.md
          - reference/api/web.md
          - reference/api/testing.md
          - reference/api/errors.md
