extends: semantic_classes
