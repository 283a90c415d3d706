DetectedObject object
Feature feature
