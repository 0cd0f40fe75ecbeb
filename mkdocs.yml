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
  - search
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
  - quickstart.md
  - Core:
      - actions.md
      - plans.md
      - programs.md
      - models.md
      - local-model.md
      - conversations.md
      - memory.md
      - languages.md
      - execution.md
      - money.md
      - guarantees.md
  - Going further:
      - sql.md
      - search.md
      - agents.md
      - teams.md
      - adapters.md
      - frameworks.md
      - mcp.md
      - openapi.md
  - Shipping:
      - backend.md
      - cli.md
      - studio.md
      - testing.md
      - evaluation.md
      - stores.md
      - deployment.md
      - operations.md
      - privacy.md
  - Reference:
      - errors.md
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
      - benchmarks.md
      - architecture.md
