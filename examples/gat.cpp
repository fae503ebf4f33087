// Trains a graph attention network to tell the topics of papers from their words and citations.
//
//   gat [FOLDER [SEEDS]]    citations.hpp describes the folder
#include "gat.hpp"

#include "early_stopping.hpp"

int main(int argc, char** argv) {
  using namespace classification;
  return run({.name = "gat", .train = train_with_patience<Gat>, .most_epochs = 100'000}, argc,
             argv);
}
